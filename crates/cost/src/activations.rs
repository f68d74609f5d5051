//! The bytes that one micro-batch leaves in a layer and in the head.

use crate::model::LayerKind;
use crate::shard::Shard;
use crate::{Dtype, Loss, Recompute};

/// One micro-batch's bytes in one layer.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct LayerBytes {
    /// Saved for the backward.
    pub(crate) saved: f64,
    /// Saved if the layer is recomputed.
    pub(crate) checkpoint: f64,
    /// Kept from the input-gradient pass for the weight-gradient pass.
    pub(crate) for_weights: f64,
    /// Gradients that exist only during the layer's backward.
    pub(crate) working: f64,
}

/// One micro-batch's bytes in the head.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct HeadBytes {
    pub(crate) saved: f64,
    pub(crate) for_weights: f64,
    pub(crate) working: f64,
}

impl Shard<'_> {
    /// Section 4 of Korthikanti et al. 2022, tensor by tensor, extended to other architectures.
    pub(crate) fn layer_bytes(&self, kind: LayerKind) -> LayerBytes {
        let (model, tokens, element) = (self.model, self.tokens(kind), self.element);
        let stream = tokens.outer * self.hidden;
        let (mask, operand) = (f64::from(u8::from(model.dropout)), self.training.dtype.bytes());
        // An eager norm also saves its input in fp32; an eager gate also saves its activation.
        let eager = f64::from(u8::from(!self.training.fused_kernels));
        let blocks = kind.attentions() + 1.0;
        let around = blocks * stream * (element + operand + mask + 4.0 * eager);

        let common = tokens.inner * model.common_ffn(kind) / self.tp.size;
        let mlp = common + tokens.routed * f64::from(model.expert_ffn) / self.layout.expert_tp();
        let branches = model.mlp_branches();
        let dispatched = tokens.routed * self.hidden;
        let in_mlp = mlp * ((branches + eager * (branches - 1.0)) * element + operand) + dispatched * operand;

        let dropped = self.saved_scores(kind);
        let saved = around + in_mlp + self.saved_around_attention(kind) + dropped;
        let operands = self.linears(kind).map(|(linear, _)| match linear.role {
            crate::weights::Role::Expert => tokens.routed * (linear.inputs + linear.outputs),
            _ => tokens.outer * self.hidden + tokens.inner * (linear.inputs + linear.outputs - self.hidden),
        });
        let score_gradients =
            if self.training.flash_attention { 0.0 } else { self.scores(kind) / kind.attentions() };
        LayerBytes {
            saved,
            checkpoint: match self.training.recompute {
                Recompute::None => saved,
                Recompute::Selective if self.training.selective_ops => {
                    // The input, the queries and values, attention's output, and the MLP's first and last product.
                    let widths = model.widths();
                    let heads = tokens.inner * (widths.query + widths.value + widths.output) / self.tp.size;
                    (element * (2.0 * stream + heads + mlp + dispatched)).min(saved)
                }
                Recompute::Selective => saved - dropped,
                Recompute::Full => stream * element,
            },
            for_weights: operands.sum::<f64>().max(0.0) * operand,
            working: element
                * (2.0 * tokens.inner * self.hidden + (branches * mlp + dispatched).max(score_gradients)),
        }
    }

    /// Queries, keys, values and attention's output.
    fn saved_around_attention(&self, kind: LayerKind) -> f64 {
        let (model, tokens, widths) = (self.model, self.tokens(kind), self.model.widths());
        let mut width = widths.query + widths.output;
        // Unfused attention repeats grouped keys and values for every query head.
        width += if self.training.flash_attention { widths.key + widths.value } else { width };
        if model.qk_norm {
            width += widths.query + widths.key;
        }
        // The output projection needs a copy of its own if it is cast or laid out anew.
        if self.training.dtype == Dtype::Fp8 {
            width += widths.output / 2.0;
        } else if self.layout.cp > 1 {
            width += widths.output;
        }
        let split = kind.attentions() * tokens.inner * width / self.tp.size;
        (split + 2.0 * tokens.outer * model.latent_width()) * self.element
    }

    /// Softmax's output, then dropout's mask and output.
    fn saved_scores(&self, kind: LayerKind) -> f64 {
        if self.training.flash_attention {
            return 0.0;
        }
        let dropout = if self.model.dropout { 1.0 + self.element } else { 0.0 };
        // Eager attention takes its softmax in fp32.
        let softmax = if self.training.fused_kernels { self.element } else { 4.0 };
        self.scores(kind) * (softmax + dropout)
    }

    pub(crate) fn head_bytes(&self) -> HeadBytes {
        let tokens = self.tokens(self.model.layer_kinds()[1]);
        let (logits, input) = (tokens.inner * self.local_vocab(), tokens.outer * self.hidden * self.element);
        // Bytes for each logit: in place, they become their own gradient; else there are fp32 copies.
        let (saved, working) = match (self.training.loss, self.training.fused_kernels) {
            (Loss::InPlace, _) => (self.element, 0.0),
            (Loss::Compiled, _) => (4.0, self.element + 4.0),
            (Loss::Plain, true) => (4.0, self.element),
            (Loss::Plain, false) => (self.element + 4.0, 8.0),
        };
        HeadBytes {
            saved: 2.0 * input + saved * logits,
            for_weights: input + self.element * logits,
            working: working * logits + 2.0 * tokens.inner * self.hidden * self.element,
        }
    }

    /// The tensor that passes from one stage to the next.
    pub(crate) fn boundary_bytes(&self) -> f64 {
        // A decoder's stages pass the encoder's output on as well.
        let decoder =
            if self.model.decoder_layers > 0 { self.tokens(LayerKind::CrossDecoder).inner } else { 0.0 };
        (self.tokens(LayerKind::Dense).inner + decoder) * self.hidden * self.element
    }
}
