//! What a model has besides its layers: the embedding, a vision tower, the head with its loss, and multi-token layers.

use super::linear::{Linear, Split};
use super::tally::{Cost, Tally};
use crate::shard::Shard;
use crate::work::Activity;
use crate::{Loss, Recompute};

/// Elements that a token of a plain transformer saves in a layer, in widths of the layer (Korthikanti et al. 2022).
const SAVED_WIDTHS: f64 = 16.0;
/// A chunked loss holds the logits of one of this many parts of the tokens.
const LOSS_CHUNKS: f64 = 8.0;

/// Bytes of one micro-batch's logits.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Logits {
    /// From the forward to the backward.
    pub(crate) saved: f64,
    /// On top of that, at the loss's peak.
    pub(crate) working: f64,
    /// In the type of the activations.
    pub(crate) plain: f64,
}

impl Shard<'_> {
    pub(crate) fn embedding(&self) -> Cost {
        let (model, mut tally) = (self.model, Tally::new(self, self.model.seq.into()));
        let elements = tally.tokens.inner * self.hidden;
        tally.vectors(self.local_table() + f64::from(model.positions) * self.hidden);
        tally.vectors(model.layer_table_parameters() / self.tp.size);
        self.add_projection(&mut tally);
        tally.stream(4.0 * elements, 4.0);
        tally.spend(Activity::TensorParallel, self.tp.all_reduce(elements * self.element), 0.0);
        if model.dropout {
            tally.save(tally.tokens.outer * self.hidden);
        }
        if !self.is_frozen() {
            // The gradient is written as a whole table, then added to the one so far.
            let table = self.local_table() * 2.0 * (self.element + self.gradient_element());
            tally.cost.passes.weight[Activity::MemoryBound] += self.device.stream(table, 3.0);
        }
        tally.launch(1.0);
        if model.vision_parameters > 0.0 { tally.cost.plus(&self.vision_tower(), 1.0) } else { tally.cost }
    }

    /// A plain transformer over the image patches, which no parallelism but dp divides.
    fn vision_tower(&self) -> Cost {
        let (model, mut tally) = (self.model, Tally::new(self, 0.0));
        let trains = !self.is_frozen() && !self.training.freeze_vision;
        let (width, layers) = (f64::from(model.vision_hidden), f64::from(model.vision_layers));
        let rows = f64::from(self.layout.micro_batch) * f64::from(model.vision_tokens);
        tally.cost.parameters.all[0] = model.vision_parameters;
        tally.cost.parameters.trained[0] = if trains { model.vision_parameters } else { 0.0 };
        if rows == 0.0 {
            return tally.cost;
        }
        let (dtype, keys) = (self.training.dtype.wide(), f64::from(model.vision_tokens));
        let layer = SAVED_WIDTHS * rows * width * self.element;
        let products = self.device.plain_products(dtype, 2.0 * rows * model.vision_parameters)
            + self.device.stream(2.0 * layers * layer, 12.0 * layers);
        let attention = self.device.fused_attention(dtype, 4.0 * layers * rows * keys * width, keys, 64.0);
        let (backward, kept) = match (trains, self.training.recompute) {
            (false, _) => (0.0, 0.0),
            (true, Recompute::Full) => (3.0, 1.0 / SAVED_WIDTHS),
            (true, _) => (2.0, 1.0),
        };
        tally.spend(Activity::Matmul, products, backward * products);
        tally.spend(Activity::Attention, attention, backward * attention);
        tally.save(kept * layers * layer);
        tally.cost
    }

    /// The last norm, the head and the loss, which multi-token layers each run once more.
    pub(crate) fn head(&self) -> (Cost, Logits) {
        let (model, mut tally) = (self.model, Tally::new(self, self.model.output_seq()));
        let (rows, vocab) = (tally.tokens.inner, self.local_vocab());
        let head = Linear::new(model.table_width(), vocab, Split::Outputs);
        tally.stream_norm();
        if !self.is_frozen() {
            tally.save(tally.tokens.outer * self.hidden * self.element);
        }
        self.add_projection(&mut tally);
        tally.cast_weights(head.size());
        let products = tally.product(self.training.dtype.wide(), &head, rows, 1.0);
        tally.tensor_parallel(products, 0.5);
        tally.launch(1.0);
        tally.work_on(0.0);
        // For each logit: bytes saved, bytes more at the peak, and bytes moved in the forward and in the backward.
        let element = self.element;
        let [saved, working, forward, backward] = match self.loss {
            Loss::Chunked => [0.0, (element + 4.0) / LOSS_CHUNKS, 6.0, 4.0],
            Loss::InPlace => [element, 0.0, 6.0, 4.0],
            Loss::Compiled => [4.0, element + 4.0, 22.0, 10.0],
            Loss::Plain => [4.0, element, 38.0, 14.0],
            Loss::Eager => [4.0, 8.0, 18.0, 26.0],
        };
        let capped = if model.logit_softcap && self.loss != Loss::Chunked { element } else { 0.0 };
        let loss = |bytes: f64| self.device.stream((bytes + 6.0 * capped) * rows * vocab, 6.0);
        tally.spend(Activity::MemoryBound, loss(forward), loss(backward));
        let [saved, working, plain] =
            [saved + capped, working, element.min(saved)].map(|each| each * rows * vocab);
        tally.save(saved);
        tally.cost.for_weights = tally.tokens.outer * self.hidden * element + plain;
        let uses = 1.0 + f64::from(model.mtp_layers);
        let mut cost = Cost::default().plus(&tally.cost, uses);
        cost.parameters = tally.cost.parameters + self.plain_parameters(self.local_table());
        (cost, Logits { saved: uses * saved, working, plain })
    }

    /// What a multi-token layer has besides a layer: it joins the stream with the next token's embedding.
    pub(crate) fn multi_token_join(&self) -> Cost {
        let mut tally = Tally::new(self, self.model.output_seq());
        let join = Linear::new(2.0 * self.hidden, self.hidden, Split::Outputs);
        tally.stream_norm();
        tally.stream_norm();
        tally.save_input(&join, tally.tokens.outer * join.inputs, false);
        let products = tally.linear(join);
        tally.tensor_parallel(products, 1.0);
        tally.launch(1.0);
        tally.cost
    }

    fn add_projection(&self, tally: &mut Tally<'_>) {
        if self.model.embedding_dim > 0 {
            tally.linear(self.model.table_projection());
        }
    }

    /// The tensor that passes from one stage to the next. A decoder's stages pass the encoder's output on as well.
    pub(crate) fn boundary_bytes(&self) -> f64 {
        let decoder = if self.model.decoder_layers > 0 { self.model.decoder_seq } else { 0 };
        self.tokens(f64::from(self.model.seq) + f64::from(decoder)).inner * self.hidden * self.element
    }
}
