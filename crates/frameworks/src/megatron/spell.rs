//! pipeplan's settings in Megatron's words.

use pipeplan_diagnostics::{FromValue, Role, Value};
use pipeplan_job::numbers::product;
use pipeplan_job::{Change, Edit, Key};

use super::flags::*;
use super::pattern::{MTP_IN_LAYOUT, write_layout};
use super::release::{is_fork, release};
use super::split::{Form, form};
use crate::Review;
use crate::deepspeed::about::DEEPSPEED_JSON;
use crate::deepspeed::config::{GLOBAL, MICRO, STAGE};

/// A job and all the changes of one fix.
struct Speller<'a> {
    review: &'a Review<'a>,
    all: &'a [Change],
    release: u32,
    fork: bool,
}

pub(super) fn edits(review: &Review<'_>, key: Key, value: &Value, all: &[Change]) -> Option<Vec<Edit>> {
    let speller = Speller { review, all, release: release(review), fork: is_fork(review.docs) };
    let mut edits = speller.edits(key, value)?;
    let held = |edit: &Edit| review.docs.entry(edit.role, &edit.key).map(|entry| entry.value.to_string());
    edits.retain(|edit| held(edit) != edit.value.as_ref().map(Value::to_string));
    Some(edits)
}

pub(super) fn full_recompute() -> [Edit; 3] {
    [RECOMPUTE.set("full"), RECOMPUTE_METHOD.set("uniform"), RECOMPUTE_LAYERS.set(1_u64)]
}

/// The layout string of a split, with the job's prediction layers.
pub(super) fn layout(review: &Review<'_>, split: &[u64]) -> String {
    let mtp_layers = review.docs.entry(Role::Args, MTP_LAYERS.name).and_then(|entry| entry.value.to());
    write_layout(split, mtp_layers.filter(|_| release(review) >= MTP_IN_LAYOUT).unwrap_or(0))
}

fn switch(flag: &Flag, on: bool) -> Edit {
    if on { flag.set(true) } else { flag.remove() }
}

impl Speller<'_> {
    fn changed<T: FromValue>(&self, key: Key) -> Option<T> {
        Change::find(self.all, key)
    }

    /// A setting's value after the fix.
    fn after<T: FromValue>(&self, key: Key) -> Option<T> {
        self.changed(key).or_else(|| self.review.job.field(key).value().ok()??.to())
    }

    fn has(&self, flag: &Flag) -> bool {
        self.review.docs.entry(Role::Args, flag.name).is_some()
    }

    fn edits(&self, key: Key, value: &Value) -> Option<Vec<Edit>> {
        let (on, word) = (value.to() == Some(true), value.to_string());
        let set = |flag: &Flag| vec![flag.set(value.clone())];
        Some(match key {
            Key::Tp => set(TP),
            Key::Pp
                if self.changed::<u64>(Key::Chunks).is_some()
                    || self.changed::<Value>(Key::LayersPerStage).is_some() =>
            {
                [set(PP), self.stages()].concat()
            }
            Key::Pp => set(PP),
            Key::Cp => set(if self.fork { ULYSSES } else { CP }),
            Key::Ep => set(if self.fork { FORK_EP } else { EP }),
            Key::ExpertTp if ETP.is_in(self.release) => set(ETP),
            Key::Dp | Key::ExpertTp => vec![],
            Key::MicroBatch => [set(MICRO_BATCH), self.mirrored(MICRO, value)].concat(),
            Key::GlobalBatch => self.first_batch(value.to()?),
            Key::Microbatches | Key::Accum => self.microbatches(value.to()?),
            Key::GroupSize if value.to::<u64>() == self.after(Key::Pp) => vec![GROUP_SIZE.remove()],
            Key::GroupSize => set(GROUP_SIZE),
            Key::Chunks | Key::LayersPerStage => self.stages(),
            Key::Schedule => {
                [self.stages(), vec![switch(EP_OVERLAP, word == "interleaved-overlap")]].concat()
            }
            Key::EmbeddingSlots => vec![switch(EMBEDDING_SLOT, on), switch(LOSS_SLOT, on)],
            Key::RankOrder => vec![switch(TP_PP_DP, word == "tp-pp-dp")],
            Key::Seq => self.sequence(value.to()?),
            Key::Dtype => self.precision(&word),
            Key::Recompute => self.recompute(&word),
            Key::SequenceParallel => vec![switch(SEQUENCE_PARALLEL, on)],
            Key::FlashAttention => self.attention(on),
            Key::Fp8Params if !self.fork => vec![switch(FP8_PARAMS, on)],
            Key::FusedLoss | Key::CompiledLoss if !self.fork => self.loss(),
            Key::OverlapTp if !self.fork => vec![switch(TP_OVERLAP, on)],
            Key::ZeroStage if self.has(DEEPSPEED) => {
                let flag = self.has(ZERO_STAGE).then(|| ZERO_STAGE.set(value.clone()));
                [Edit::set(DEEPSPEED_JSON, STAGE, value.clone())].into_iter().chain(flag).collect()
            }
            Key::ZeroStage => self.sharding(value.to()?),
            Key::OverlapDp if !self.fork => {
                let gathers = on && self.after(Key::ZeroStage) > Some(0_u64);
                vec![switch(GRAD_OVERLAP, on), switch(GATHER_OVERLAP, gathers)]
            }
            Key::OffloadOptimizer if !self.fork => vec![switch(OFFLOAD_OPTIMIZER, on)],
            Key::RecomputeModules if !self.fork => {
                vec![Edit::set(Role::Args, "--recompute-modules", value.clone())]
            }
            Key::OffloadFraction if !self.fork => set(OFFLOAD_FRACTION),
            _ => return None,
        })
    }

    /// The same value for a key of DeepSpeed's configuration, if it has the key.
    fn mirrored(&self, key: &str, value: &Value) -> Vec<Edit> {
        let entry = self.review.docs.entry(DEEPSPEED_JSON, key);
        entry.map(|_| Edit::set(DEEPSPEED_JSON, key, value.clone())).into_iter().collect()
    }

    /// The batch of the first step, which is where a ramp-up starts.
    fn first_batch(&self, batch: u64) -> Vec<Edit> {
        let origin = self.review.job.global_batch.origin().map(|origin| origin.key.as_str());
        let ramp =
            self.review.docs.entry(Role::Args, RAMPUP.name).and_then(|entry| entry.value.to::<Vec<u64>>());
        match ramp.as_deref() {
            Some(&[_, _, samples]) if origin == Some(RAMPUP.name) => {
                vec![RAMPUP.set(vec![batch, batch, samples])]
            }
            _ => {
                [vec![STEP_SCHEDULE.remove(), GLOBAL_BATCH.set(batch)], self.mirrored(GLOBAL, &batch.into())]
                    .concat()
            }
        }
    }

    /// No flag sets the count: it follows from the batch sizes.
    fn microbatches(&self, count: u64) -> Vec<Edit> {
        let (Some(micro), Some(dp)) = (self.after(Key::MicroBatch), self.after(Key::Dp)) else {
            return vec![];
        };
        let batch = product([count, micro, dp]);
        if self.after(Key::GlobalBatch) == Some(batch) { vec![] } else { self.first_batch(batch) }
    }

    fn sequence(&self, seq: u64) -> Vec<Edit> {
        let positions =
            self.review.docs.entry(Role::Args, MAX_POSITIONS.name).and_then(|entry| entry.value.to());
        let flag = if self.has(ENCODER_SEQ) { ENCODER_SEQ } else { SEQ };
        vec![flag.set(seq), MAX_POSITIONS.set(seq.max(positions.unwrap_or(0)))]
    }

    fn precision(&self, dtype: &str) -> Vec<Edit> {
        let fp8 = if dtype == "fp8" { FP8.set("hybrid") } else { FP8.remove() };
        vec![switch(FP16, dtype == "fp16"), switch(BF16, matches!(dtype, "bf16" | "fp8")), fp8]
    }

    fn recompute(&self, kind: &str) -> Vec<Edit> {
        let old = [
            RECOMPUTE_SELECTIVE,
            RECOMPUTE,
            RECOMPUTE_METHOD,
            RECOMPUTE_LAYERS,
            CHECKPOINT_ACTIVATIONS,
            CHECKPOINT_METHOD,
            CHECKPOINT_COUNT,
            CHECKPOINT_LAYERS,
        ];
        let new = match kind {
            "full" if self.fork || self.release == 0 => vec![CHECKPOINT_ACTIVATIONS.set(true)],
            "full" => full_recompute().to_vec(),
            "selective" => vec![RECOMPUTE.set(kind)],
            _ => vec![],
        };
        replace(&old, new)
    }

    fn loss(&self) -> Vec<Edit> {
        let new = match [Key::FusedLoss, Key::CompiledLoss].map(|key| self.after(key) == Some(true)) {
            [true, _] => vec![FUSED_LOSS.set(true), LOSS_IMPL.set("te")],
            [false, true] => vec![FUSED_LOSS.set(true)],
            [false, false] => vec![],
        };
        replace(&[FUSED_LOSS, LOSS_IMPL], new)
    }

    fn attention(&self, fused: bool) -> Vec<Edit> {
        let old = [FLASH, FLASH_V1, FLASH_V2, FLASH_TRITON, ATTENTION_BACKEND];
        let new = match fused {
            true => vec![FLASH.set(true)],
            false if self.release >= 10 => vec![ATTENTION_BACKEND.set("unfused")],
            false => vec![TRANSFORMER_IMPL.set("local")],
        };
        replace(&old, new)
    }

    fn sharding(&self, stage: u64) -> Vec<Edit> {
        let fsdp = |strategy: &str| {
            vec![DISTRIBUTED_OPTIMIZER.set(true), MEGATRON_FSDP.set(true), SHARDING.set(strategy)]
        };
        let new = match stage {
            0 => vec![GATHER_OVERLAP.remove()],
            1 => vec![DISTRIBUTED_OPTIMIZER.set(true)],
            _ if self.release < 14 => return vec![],
            2 => fsdp("optim_grads"),
            _ => fsdp("optim_grads_params"),
        };
        replace(&[DISTRIBUTED_OPTIMIZER, TORCH_FSDP, MEGATRON_FSDP, CUSTOM_FSDP, SHARDING], new)
    }

    /// The flags for the chunks and the split together. What the release cannot express gives none.
    fn stages(&self) -> Vec<Edit> {
        let Some(pp) = self.after::<u64>(Key::Pp) else { return vec![] };
        let split = self.changed::<Vec<u64>>(Key::LayersPerStage);
        let by_name =
            self.changed::<String>(Key::Schedule).map(|name| match name.starts_with("interleaved") {
                true => self.review.job.chunks.get().unwrap_or(2).max(2),
                false => 1,
            });
        let chunks =
            split.as_ref().map(|split| split.len() as u64 / pp).or(self.changed(Key::Chunks)).or(by_name);
        let chunks = chunks.unwrap_or(1).max(1);
        let Some(split) = split else {
            let old = [CHUNKS, CHUNK_LAYERS, LAYOUT];
            let is_same =
                self.changed::<u64>(Key::Pp).is_none() && self.review.job.chunks.get() == Some(chunks);
            return if is_same { vec![] } else { replace(&old, self.chunks(pp, chunks)) };
        };
        let new = match form(&split, pp, self.release).filter(|_| !self.has(DEEPSPEED)) {
            None => return vec![],
            Some(form) if form == Form::Layout || self.has(LAYOUT) => {
                vec![LAYOUT.set(layout(self.review, &split))]
            }
            Some(Form::Ends { first, last }) => {
                [vec![FIRST.set(first), LAST.set(last)], self.chunks(pp, chunks)].concat()
            }
            Some(Form::Slots { embedding, loss }) => {
                [vec![switch(EMBEDDING_SLOT, embedding), switch(LOSS_SLOT, loss)], self.chunks(pp, chunks)]
                    .concat()
            }
            Some(_) => self.chunks(pp, chunks),
        };
        replace(
            &[CHUNKS, CHUNK_LAYERS, FIRST, LAST, EMBEDDING_SLOT, LOSS_SLOT, STANDALONE_EMBEDDING, LAYOUT],
            new,
        )
    }

    fn chunks(&self, pp: u64, chunks: u64) -> Vec<Edit> {
        match self.review.job.layers.get() {
            _ if chunks == 1 => vec![],
            _ if CHUNKS.is_in(self.release) => vec![CHUNKS.set(chunks)],
            layers => vec![CHUNK_LAYERS.set((layers.unwrap_or(0) / product([pp, chunks])).max(1))],
        }
    }
}

/// The new edits, after the removal of each old flag that they do not touch.
fn replace(old: &[&Flag], new: Vec<Edit>) -> Vec<Edit> {
    let gone = old.iter().filter(|flag| new.iter().all(|edit| edit.key != flag.name));
    [gone.map(|flag| flag.remove()).collect(), new.clone()].concat()
}
