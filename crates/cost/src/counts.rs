//! A model's parameters and FLOPs.

use pipeplan_job::Job;

use crate::blocks::{Block, Linear, Split};
use crate::set::Set;
use crate::{LoraTarget, Model};

impl Model {
    /// All parameters, as Transformers counts them: tied ones once, with a vision tower, and without multi-token layers.
    pub fn parameters(&self) -> u64 {
        (self.language_parameters(self.experts) + self.vision_parameters) as u64
    }

    /// The parameters that one token of text passes through.
    pub fn active_parameters(&self) -> u64 {
        self.language_parameters(self.topk) as u64
    }

    /// The parameters of LoRA adapters of this rank.
    pub(crate) fn adapter_parameters(&self, rank: u32, targets: Set<LoraTarget>) -> u64 {
        let width =
            self.sum_blocks(|block, _| sum(block, self.experts, |linear| linear.adapter_width(targets)));
        (f64::from(rank) * (width + 2.0 * self.table_projection().adapter_width(targets))) as u64
    }

    /// The parameters of the job's adapters, if it has any.
    pub fn trainable_parameters(&self, job: &Job) -> Option<u64> {
        let rank = u32::try_from(job.lora_rank.get()?).ok().filter(|&rank| rank > 0)?;
        let targets = job.lora_targets.value_or(LoraTarget::ALL.to_vec()).ok()?;
        Some(self.adapter_parameters(rank, Set::of(targets)))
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
        let per_token = |block: &Block| 2.0 * sum(block, self.topk, Linear::size) + block.mixing_flops();
        let head = 2.0 * (self.table_width() * f64::from(self.vocab) + 2.0 * self.table_projection().size());
        let join = 4.0 * f64::from(self.hidden).powi(2);
        let multi_token =
            head + join + self.blocks(self.multi_token_layer()).map(|block| per_token(&block)).sum::<f64>();
        let ends = self.output_seq() * (head + f64::from(self.mtp_layers) * multi_token);
        let vision = 2.0 * self.vision_parameters * f64::from(self.vision_tokens);
        3.0 * (ends + vision + self.sum_blocks(|block, seq| seq * per_token(block)))
    }

    fn language_parameters(&self, experts: u32) -> f64 {
        let norms = if self.post_norms { 2.0 } else { 1.0 } * self.norm_parameters();
        let layers =
            self.sum_blocks(|block, _| sum(block, experts, Linear::parameters) + block.vectors() + norms);
        let tables = if self.tied_embeddings { 1.0 } else { 2.0 };
        let ends = tables * f64::from(self.vocab) * self.table_width() + 2.0 * self.table_projection().size();
        let positions = f64::from(self.positions) * f64::from(self.hidden);
        let stacks = if self.decoder_layers > 0 { 2.0 } else { 1.0 };
        let per_stack = self.norm_parameters() + f64::from(self.relative_buckets) * f64::from(self.heads);
        layers + ends + self.layer_table_parameters() + positions + stacks * per_stack
    }

    /// Over every block of every layer, which `of` gets with the tokens of a sample there.
    fn sum_blocks(&self, of: impl Fn(&Block, f64) -> f64) -> f64 {
        let each = |layer| self.blocks(layer).map(|block| of(&block, self.seq_of(layer))).sum::<f64>();
        self.stack
            .kinds()
            .zip(self.stack.counts(&(0..self.layers)))
            .map(|(layer, count)| count * each(layer))
            .sum()
    }

    /// Width of a row of the embedding and of the head.
    pub(crate) fn table_width(&self) -> f64 {
        f64::from(if self.embedding_dim > 0 { self.embedding_dim } else { self.hidden })
    }

    /// The matrix between a table of another width and the layers. Each end of the model has one.
    pub(crate) fn table_projection(&self) -> Linear {
        Linear::named(LoraTarget::Mlp, self.embedding_dim.into(), self.hidden.into(), Split::Whole)
    }

    /// The layers' own embeddings, and the projection of the main embedding that is added to them.
    pub(crate) fn layer_table_parameters(&self) -> f64 {
        (f64::from(self.vocab) + f64::from(self.hidden))
            * f64::from(self.layers)
            * f64::from(self.layer_embedding_dim)
    }

    pub(crate) fn norm_parameters(&self) -> f64 {
        f64::from(self.hidden) * if self.has_rms_norm() { 1.0 } else { 2.0 }
    }
}

/// Over a block's matrices, with this many of each routed one.
fn sum(block: &Block, experts: u32, of: impl Fn(&Linear) -> f64) -> f64 {
    block.linears().iter().map(|linear| of(linear) * if linear.routed { experts.into() } else { 1.0 }).sum()
}
