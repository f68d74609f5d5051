//! Softmax attention: full, windowed, latent, sparse, or over an encoder's output.

use super::linear::{Linear, Split};
use super::tally::Tally;
use crate::device::{Group, exposed};
use crate::set::Set;
use crate::work::Activity;
use crate::{Dtype, LoraTarget, Model, Offloaded, Recomputed};

/// Fused attention's backward runs five products where its forward runs two.
const FLASH_BACKWARD: f64 = 2.5;
/// A fused kernel visits whole tiles of this many keys, however few the mask leaves.
const KEY_TILE: f64 = 128.0;
/// The host's time for one, in dense layers.
const LAUNCHES: f64 = 0.6;

/// The keys that a query may see.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reach {
    /// All before it.
    Causal,
    /// Those in the window before it.
    Window,
    /// All of its sample, as in an encoder.
    Whole,
    /// All of the encoder's output.
    Encoder,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Attention {
    /// The projection of the block's input.
    first: Linear,
    /// Latent attention's expansions of queries and of keys and values, or cross-attention's keys and values.
    second: [Linear; 2],
    /// Sparse attention's own queries and keys, with which it picks the keys to attend to.
    index: [Linear; 2],
    output: Linear,
    reach: Reach,
    head_dim: f64,
    /// Widths of a token's queries, keys and values.
    query: f64,
    key: f64,
    value: f64,
    /// Width of the compressed queries, keys and values.
    latent: f64,
    qk_norm: bool,
    /// Keys of a sample, and those that the mask leaves to the average query.
    keys: f64,
    attended: f64,
}

impl Attention {
    /// On samples of `seq` tokens. One that `borrows` takes its keys and values from an earlier layer.
    pub(crate) fn new(model: &Model, reach: Reach, borrows: bool, seq: f64) -> Attention {
        let is_own = |size: u32| reach == Reach::Causal && size > 0;
        let [head_dim, v_head_dim] = match is_own(model.full_head_dim) {
            true => [model.full_head_dim; 2].map(f64::from),
            false => [model.head_dim, model.v_head_dim].map(f64::from),
        };
        let kv_heads =
            f64::from(if is_own(model.full_kv_heads) { model.full_kv_heads } else { model.kv_heads });
        let (hidden, heads) = (f64::from(model.hidden), f64::from(model.heads));
        let (query, key, value) = (heads * head_dim, kv_heads * head_dim, kv_heads * v_head_dim);
        let [q, k, v] = [LoraTarget::Q, LoraTarget::K, LoraTarget::V].map(|target| Set::of([target]));
        let gate = if model.attention_gate { heads * v_head_dim } else { 0.0 };
        let reuses_keys = model.keys_as_values && reach == Reach::Causal;
        let modules = [(q, query + gate), (k, key), (v, if reuses_keys { 0.0 } else { value })];
        let project = |modules| Linear::of_modules(hidden, modules, Split::Outputs);
        let none = Linear::new(0.0, 0.0, Split::Whole);
        let [q_rank, kv_rank, rope] =
            [model.q_lora_rank, model.kv_lora_rank, model.rope_head_dim].map(f64::from);
        let query_inputs = if q_rank > 0.0 { q_rank } else { hidden };
        let (first, second) = match (reach, kv_rank > 0.0) {
            (Reach::Encoder, _) => (project(&modules[..1]), [none, project(&modules[1..])]),
            (_, true) => (
                Linear::of_modules(hidden, &[(q, q_rank), (k | v, kv_rank + rope)], Split::Whole),
                [
                    Linear::of_modules(query_inputs, &modules[..1], Split::Outputs),
                    Linear::of_modules(kv_rank, &[(k | v, key - rope * kv_heads + value)], Split::Outputs),
                ],
            ),
            _ => (project(&modules[..if borrows { 1 } else { 3 }]).fused_if(model.fused_qkv), [none; 2]),
        };
        let [index_heads, index_dim] = [model.index_heads, model.index_head_dim].map(f64::from);
        let keys = if reach == Reach::Encoder { model.seq.into() } else { seq };
        let limit = if reach == Reach::Window { model.window } else { model.index_topk };
        let window = if limit > 0 { keys.min(limit.into()) } else { keys };
        Attention {
            first: first.with_bias(model.qkv_bias),
            second,
            index: [(query_inputs, index_heads * index_dim), (hidden, index_dim + index_heads)]
                .map(|(inputs, outputs)| Linear::new(inputs, outputs, Split::Whole)),
            output: Linear::named(LoraTarget::O, heads * v_head_dim, hidden, Split::Inputs)
                .with_bias(model.bias),
            reach,
            head_dim,
            query,
            key,
            value,
            latent: q_rank + kv_rank,
            // Latent attention normalises the compressed forms instead.
            qk_norm: model.qk_norm && kv_rank == 0.0,
            keys,
            attended: match reach {
                Reach::Causal | Reach::Window => window * (1.0 - window / (2.0 * keys)),
                Reach::Whole | Reach::Encoder => keys,
            },
        }
    }

    pub(crate) fn linears(&self) -> [Linear; 6] {
        [self.first, self.second[0], self.second[1], self.index[0], self.index[1], self.output]
    }

    pub(crate) fn vectors(&self) -> f64 {
        self.latent + if self.qk_norm { 2.0 * self.head_dim } else { 0.0 }
    }

    pub(crate) fn mixing_flops(&self) -> f64 {
        self.flops_per_key() * self.attended + self.index[0].outputs * self.keys
    }

    fn flops_per_key(&self) -> f64 {
        2.0 * (self.query + self.output.inputs)
    }

    pub(crate) fn add_to(&self, tally: &mut Tally<'_>) {
        let (shard, tokens) = (tally.shard, tally.tokens);
        let (rows, element) = (tokens.inner / shard.tp.size, shard.element);
        tally.offloadable(Offloaded::AttnNorm, Tally::stream_norm);
        tally.module(Recomputed::Layernorm, 0.0, |tally| {
            let input = tokens.outer * shard.hidden;
            tally.offloadable(Offloaded::QkvLinear, |tally| tally.save_input(&self.first, input, true));
        });
        let mut products = tally.linear(self.first) + tally.linear(self.output);
        if self.latent > 0.0 {
            tally.norm(tokens.outer * self.latent, element);
            tally.save(tokens.outer * self.latent * element);
        }
        if self.qk_norm {
            tally.norm(rows * (self.query + self.key), element);
        }
        tally.module(Recomputed::MlaUpProj, 0.0, |tally| {
            let key_rows = f64::from(shard.layout.micro_batch) * self.keys / f64::from(shard.layout.cp);
            products += tally.linear(self.second[0]) + tally.linear_on(self.second[1], key_rows);
            if self.latent > 0.0 {
                self.add_operands(tally);
            }
        });
        if self.latent == 0.0 {
            self.add_operands(tally);
        }
        for linear in self.index {
            tally.linear(linear);
        }
        tally.module(Recomputed::CoreAttn, 0.0, |tally| {
            tally.offloadable(Offloaded::CoreAttn, |tally| self.add_core(tally));
        });
        tally.offloadable(Offloaded::AttnProj, |tally| self.save_output(tally));
        tally.keep_by_operator(rows * (self.query + self.value + self.output.inputs));
        tally.tensor_parallel(products, 1.0);
        tally.launch(if self.latent > 0.0 { 2.0 } else { 1.0 } * LAUNCHES);
        tally.residual();
    }

    /// Queries, keys and values: rotated, laid out for the kernel, and saved.
    fn add_operands(&self, tally: &mut Tally<'_>) {
        let (shard, rows) = (tally.shard, tally.tokens.inner / tally.shard.tp.size);
        // Unfused attention repeats grouped keys and values for every query head.
        let others = if shard.training.flash_attention {
            self.key + self.value
        } else {
            self.query + self.output.inputs
        };
        tally.offloadable(Offloaded::CoreAttn, |tally| {
            tally.save(rows * (self.query + others) * shard.element)
        });
        // An eager rotation is two products, a negation, a concatenation and a sum.
        let is_eager_rotation = shard.is_eager && shard.model.positions == 0;
        let (passes, kernels) = if is_eager_rotation { (10.0, 10.0) } else { (2.0, 2.0) };
        tally.stream(rows * (passes * (self.query + self.key) + 2.0 * self.output.inputs), kernels);
        tally.work_on(rows * (self.query + others) * shard.element);
    }

    /// A fused kernel saves its output. The projection needs a copy of its own if that is cast or laid out anew.
    fn save_output(&self, tally: &mut Tally<'_>) {
        let (shard, training) = (tally.shard, tally.shard.training);
        let elements = tally.tokens.inner / shard.tp.size * self.output.inputs;
        let gate = shard.model.attention_gate;
        if training.flash_attention || gate {
            tally.save(if gate { 2.0 } else { 1.0 } * elements * shard.element);
        }
        let is_copied = training.dtype == Dtype::Fp8 || shard.layout.cp > 1 || shard.has_wide_adapters();
        if is_copied || gate || !training.flash_attention {
            tally.save_input(&self.output, elements, false);
        }
    }

    fn add_core(&self, tally: &mut Tally<'_>) {
        let (shard, dtype) = (tally.shard, tally.shard.training.dtype.wide());
        let rows = tally.tokens.inner / shard.tp.size;
        let (forward, backward) = if shard.training.flash_attention {
            let masked =
                if matches!(self.reach, Reach::Causal | Reach::Window) { KEY_TILE / 2.0 } else { 0.0 };
            let flops = rows * (self.mixing_flops() + masked * self.flops_per_key());
            let seconds = shard.device.fused_attention(dtype, flops, self.keys, self.head_dim);
            (seconds, FLASH_BACKWARD * seconds)
        } else {
            self.add_scores(tally)
        };
        tally.spend(Activity::Attention, forward, backward);
        if shard.layout.cp > 1 {
            // Keys and values travel round a ring beside the attention, and their gradients with them on the way back.
            let ring = shard.device.ring(Group { size: shard.layout.cp.into(), stride: shard.tp.size });
            let bytes = ring.size * rows * (self.key + self.value) * shard.element;
            let shown = |bytes, beside| exposed(ring.gather(bytes), beside, shard.constants.beside_attention);
            tally.spend(Activity::ContextParallel, shown(bytes, forward), shown(2.0 * bytes, backward));
            // Each step of the ring has an output of its own, which is rescaled and added to the others.
            tally.stream(3.0 * ring.size * rows * self.output.inputs, 2.0 * ring.size);
            tally.launch_collectives(2.0, [ring.size - 1.0, ring.size]);
        }
    }

    /// Unfused attention writes every score. Returns the seconds of its forward and backward.
    fn add_scores(&self, tally: &mut Tally<'_>) -> (f64, f64) {
        let (shard, rows) = (tally.shard, tally.tokens.inner / tally.shard.tp.size);
        let (scores, element) = (rows * self.keys * f64::from(shard.model.heads), shard.element);
        // It saves softmax's output, then dropout's mask and output. Eager code takes the softmax in fp32 and casts it.
        let dropout = if shard.model.attention_dropout { 1.0 + element } else { 0.0 };
        let is_cast = shard.is_eager && element < 4.0;
        tally.save(scores * if is_cast { 4.0 + dropout.max(element) } else { element + dropout });
        tally.work_on(scores * if is_cast { 6.0 } else { element });
        let pass = |products: f64, passes: f64| {
            let passes = if is_cast { 3.0 * passes } else { passes };
            let bytes = scores * (passes * element + if dropout > 0.0 { dropout + element } else { 0.0 });
            let flops = products * rows * self.flops_per_key() * self.keys;
            shard.device.unfused_attention(shard.training.dtype.wide(), flops, bytes)
        };
        (pass(1.0, 4.0), pass(2.0, 7.0))
    }
}
