//! A layer's matrices, listed once for parameter counts, FLOPs, time and memory alike.

use crate::model::{LayerKind, Model};

/// How tensor parallelism divides a matrix.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Split {
    Outputs,
    Inputs,
    Whole,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    /// Makes queries, keys and values.
    Qkv,
    /// Makes keys and values from the encoder's output.
    CrossKv,
    Other,
    /// Exists once for each routed expert.
    Expert,
}

/// One matrix product. Projections of one input are fused, as the frameworks fuse them.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Linear {
    pub(crate) inputs: f64,
    pub(crate) outputs: f64,
    pub(crate) split: Split,
    pub(crate) role: Role,
}

impl Linear {
    fn new(inputs: f64, outputs: f64, split: Split, role: Role) -> Linear {
        Linear { inputs, outputs, split, role }
    }

    /// The part that one of `ways` GPUs holds.
    pub(crate) fn shard(self, ways: f64) -> Linear {
        match self.split {
            Split::Outputs => Linear { outputs: self.outputs / ways, ..self },
            Split::Inputs => Linear { inputs: self.inputs / ways, ..self },
            Split::Whole => self,
        }
    }

    pub(crate) fn size(self) -> f64 {
        self.inputs * self.outputs
    }
}

/// Widths per token of attention's operands.
pub(crate) struct Widths {
    pub(crate) query: f64,
    pub(crate) key: f64,
    pub(crate) value: f64,
    pub(crate) output: f64,
}

impl Model {
    /// All parameters, counted as Hugging Face counts them.
    pub fn parameters(&self) -> u64 {
        self.count_parameters(self.experts)
    }

    /// The parameters that one token passes through.
    pub fn active_parameters(&self) -> u64 {
        self.count_parameters(self.topk)
    }

    /// The most parameters in one module, which ZeRO-3 must gather at once.
    pub fn largest_module(&self) -> u64 {
        let attention = u64::from(self.heads) * u64::from(self.head_dim);
        let table = f64::from(self.vocab) * self.table_width();
        attention.max(self.ffn.into()).saturating_mul(self.hidden.into()).max(table as u64)
    }

    /// FLOPs of a sample's forward and backward, without recomputation: the numerator of MFU.
    /// Causal attention counts half, as it does in Megatron's figures.
    pub fn flops_per_sample(&self) -> f64 {
        let ends = self.table_width() * f64::from(self.vocab) + 2.0 * self.projection_parameters();
        let head = self.seq_of(self.layer_kinds()[1]) * ends;
        let layers = self.sum_layers(|kind| {
            let products = self.linears(kind).map(|linear| match linear.role {
                Role::Expert => linear.size() * self.seq_of(kind) * f64::from(self.topk),
                Role::CrossKv => linear.size() * f64::from(self.seq),
                _ => linear.size() * self.seq_of(kind),
            });
            let widths = self.widths();
            products.sum::<f64>()
                + self.seq_of(kind) * self.keys_attended(kind) * (widths.query + widths.output)
        });
        6.0 * (head + layers)
    }

    /// The parameters of LoRA adapters of this rank on every linear layer.
    pub(crate) fn adapter_parameters(&self, rank: u32) -> f64 {
        f64::from(rank) * self.sum_linears(self.experts, |linear| linear.inputs + linear.outputs)
    }

    fn sum_linears(&self, experts: u32, of: impl Fn(Linear) -> f64) -> f64 {
        let copies = |linear: Linear| if linear.role == Role::Expert { f64::from(experts) } else { 1.0 };
        self.sum_layers(|kind| self.linears(kind).map(|linear| copies(linear) * of(linear)).sum())
    }

    fn count_parameters(&self, experts: u32) -> u64 {
        let linears = self.sum_linears(experts, |linear| self.parameters_of(linear));
        let layers = linears + self.sum_layers(|kind| self.norm_parameters(kind));
        let tables = if self.tied_embeddings { 1.0 } else { 2.0 };
        let ends = tables * f64::from(self.vocab) * self.table_width() + 2.0 * self.projection_parameters();
        let positions = f64::from(self.positions) * f64::from(self.hidden);
        let stacks = if self.decoder_layers > 0 { 2.0 } else { 1.0 };
        let per_stack = self.one_norm() + f64::from(self.relative_buckets) * f64::from(self.heads);
        (layers + ends + positions + stacks * per_stack) as u64
    }

    fn sum_layers(&self, of: impl Fn(LayerKind) -> f64) -> f64 {
        let counts = self.count_kinds(&(0..self.layers));
        self.layer_kinds().into_iter().zip(counts).map(|(kind, count)| count * of(kind)).sum()
    }

    /// The matrix and its bias.
    pub(crate) fn parameters_of(&self, linear: Linear) -> f64 {
        let has_bias = if linear.role == Role::Qkv { self.qkv_bias } else { self.bias };
        linear.size() + if has_bias { linear.outputs } else { 0.0 }
    }

    /// Width of a row of the embedding and of the head.
    pub(crate) fn table_width(&self) -> f64 {
        f64::from(if self.embedding_dim > 0 { self.embedding_dim } else { self.hidden })
    }

    /// The matrix between a table of another width and the layers. Each end of the model has one.
    pub(crate) fn table_projection(&self) -> Option<Linear> {
        (self.embedding_dim > 0)
            .then(|| Linear::new(self.table_width(), self.hidden.into(), Split::Whole, Role::Other))
    }

    pub(crate) fn projection_parameters(&self) -> f64 {
        self.table_projection().map_or(0.0, Linear::size)
    }

    fn one_norm(&self) -> f64 {
        f64::from(self.hidden) * if self.bias { 2.0 } else { 1.0 }
    }

    pub(crate) fn norm_parameters(&self, kind: LayerKind) -> f64 {
        let qk = if self.qk_norm { 2.0 * f64::from(self.head_dim) } else { 0.0 };
        (kind.attentions() + 1.0) * self.one_norm() + qk + self.latent_width()
    }

    pub(crate) fn latent_width(&self) -> f64 {
        f64::from(self.q_lora_rank) + f64::from(self.kv_lora_rank)
    }

    pub(crate) fn widths(&self) -> Widths {
        let (heads, kv_heads) = (f64::from(self.heads), f64::from(self.kv_heads));
        let (qk, v) = (f64::from(self.head_dim), f64::from(self.v_head_dim));
        Widths { query: heads * qk, key: kv_heads * qk, value: kv_heads * v, output: heads * v }
    }

    /// Keys that a query meets before any mask, in self- and cross-attention together.
    pub(crate) fn keys_scored(&self, kind: LayerKind) -> f64 {
        self.seq_of(kind) + (kind.attentions() - 1.0) * f64::from(self.seq)
    }

    /// Keys that the masks leave to the average query.
    pub(crate) fn keys_attended(&self, kind: LayerKind) -> f64 {
        if kind == LayerKind::Encoder {
            return self.keys_scored(kind);
        }
        let seq = self.seq_of(kind);
        let window = if self.window > 0 { seq.min(self.window.into()) } else { seq };
        self.keys_scored(kind) - seq + window * (1.0 - window / (2.0 * seq))
    }

    /// Width of the MLP that every token passes through: the dense one, or the shared experts.
    pub(crate) fn common_ffn(&self, kind: LayerKind) -> f64 {
        f64::from(if kind == LayerKind::Experts { self.shared_expert_ffn } else { self.ffn })
    }

    /// Outputs of an MLP's first product for each unit of its width.
    pub(crate) fn mlp_branches(&self) -> f64 {
        if self.gated_mlp { 2.0 } else { 1.0 }
    }

    pub(crate) fn linears(&self, kind: LayerKind) -> impl Iterator<Item = Linear> {
        let hidden = f64::from(self.hidden);
        let Widths { query, key, value, output } = self.widths();
        let only = |wanted: LayerKind, width: f64| if kind == wanted { width } else { 0.0 };
        let (ffn, expert) = (self.common_ffn(kind), only(LayerKind::Experts, self.expert_ffn.into()));
        let [first, second, third] = self.qkv_linears();
        let all = [
            first,
            second,
            third,
            Linear::new(output, hidden, Split::Inputs, Role::Other),
            Linear::new(hidden, only(LayerKind::CrossDecoder, query), Split::Outputs, Role::Other),
            Linear::new(hidden, only(LayerKind::CrossDecoder, key + value), Split::Outputs, Role::CrossKv),
            Linear::new(only(LayerKind::CrossDecoder, output), hidden, Split::Inputs, Role::Other),
            Linear::new(hidden, self.mlp_branches() * ffn, Split::Outputs, Role::Other),
            Linear::new(ffn, hidden, Split::Inputs, Role::Other),
            Linear::new(hidden, only(LayerKind::Experts, self.experts.into()), Split::Whole, Role::Other),
            Linear::new(hidden, self.mlp_branches() * expert, Split::Outputs, Role::Expert),
            Linear::new(expert, hidden, Split::Inputs, Role::Expert),
        ];
        all.into_iter().filter(|linear| linear.size() > 0.0)
    }

    /// One fused projection, or latent attention's compression and its two expansions.
    fn qkv_linears(&self) -> [Linear; 3] {
        let hidden = f64::from(self.hidden);
        let Widths { query, key, value, .. } = self.widths();
        let project = |inputs, outputs| Linear::new(inputs, outputs, Split::Outputs, Role::Qkv);
        if self.kv_lora_rank == 0 {
            return [project(hidden, query + key + value), project(0.0, 0.0), project(0.0, 0.0)];
        }
        let rope = f64::from(self.rope_head_dim);
        [
            Linear::new(hidden, self.latent_width() + rope, Split::Whole, Role::Other),
            project(if self.q_lora_rank > 0 { self.q_lora_rank.into() } else { hidden }, query),
            project(self.kv_lora_rank.into(), key - rope * f64::from(self.kv_heads) + value),
        ]
    }
}

impl LayerKind {
    /// Attention blocks in a layer. One MLP block follows them.
    pub(crate) fn attentions(self) -> f64 {
        if self == LayerKind::CrossDecoder { 2.0 } else { 1.0 }
    }
}
