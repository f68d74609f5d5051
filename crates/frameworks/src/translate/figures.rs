//! What several front ends work out in the same way.

use pipeplan_diagnostics::Missing;
use pipeplan_job::numbers::product;
use pipeplan_job::{Key, Known, Origin, Provenance, Setting};

use super::forward::Translation;
use super::table::Target;

/// A value that follows from two keys. It is named after both, and points at the first that is written.
pub(crate) fn combined(first: &Setting<u64>, sign: &str, second: &Setting<u64>, value: u64) -> Setting<u64> {
    let span = [first, second].into_iter().find_map(|part| part.origin.span.clone());
    let [left, right] = [first, second].map(|part| part.origin.name());
    let name = format!("{} {sign} {} =", left.trim_end_matches(" ="), right.trim_end_matches(" ="));
    Setting { value, origin: Origin { span, ..Origin::derived(name) } }
}

/// The product of two keys. A factor of 1 that nobody wrote goes unmentioned.
pub(crate) fn times(first: Known<u64>, second: Known<u64>) -> Known<u64> {
    let (first, second) = (first?, second?);
    let is_idle =
        |factor: &Setting<u64>| factor.value == 1 && factor.origin.provenance == Provenance::Default;
    Ok(match (is_idle(&first), is_idle(&second)) {
        (_, true) => first,
        (true, _) => second,
        _ => combined(&first, "x", &second, product([first.value, second.value])),
    })
}

impl Translation<'_> {
    /// Makes a setting the product of a key and a factor. Fixes and plans change the key.
    pub(crate) fn set_multiple(&mut self, key: Key, name: &'static str, factor: Known<u64>) {
        let each = factor.as_ref().map_or(0, |factor| factor.value);
        let known = times(self.settings.count(name), factor);
        self.set_with(key, known, move |wanted| {
            (each > 0 && wanted.is_multiple_of(each)).then(|| (name, wanted / each))
        });
    }

    /// Takes the GPU count from the keys for the nodes and for the GPUs of each.
    pub(crate) fn set_gpus(&mut self, nodes: &'static str, per_node: &'static str) {
        let counts = [nodes, per_node].map(|name| self.settings.count(name));
        let [node_count, each] = counts.clone().map(|count| count.map_or(0, |count| count.value));
        let [first, second] = counts;
        // A job on one node may use only a part of it.
        if node_count > 1 && each > 0 {
            self.set(Key::GpusPerNode, second.clone());
        }
        self.set_with(Key::Gpus, times(first, second), move |wanted| {
            match each > 0 && wanted.is_multiple_of(each) {
                true => Some((nodes, wanted / each)),
                false => (node_count == 1 && wanted <= 8).then_some((per_node, wanted)),
            }
        });
    }

    /// The data-parallel size so far. A layout that does not divide the GPUs is for the engine to report.
    pub(crate) fn dp(&self) -> Known<u64> {
        let replica = product([self.degree(Key::Tp)?, self.degree(Key::Pp)?, self.degree(Key::Cp)?]);
        let gpus = self.count(Key::Gpus)?.value;
        gpus.is_multiple_of(replica)
            .then(|| Setting::derived("dp", gpus / replica))
            .ok_or_else(Missing::after_error)
    }

    /// Takes the GPUs that share one copy of the state from the key for the number of copies.
    pub(crate) fn replicate_shards(&mut self, copies: &'static str) {
        let (Ok(dp), Ok(cp)) = (self.dp(), self.degree(Key::Cp)) else { return };
        let peers = product([dp.value, cp]);
        // A remainder is for the rules to report.
        let whole = move |count: u64| (count > 0 && peers.is_multiple_of(count)).then(|| peers / count);
        if let Ok(count @ Setting { value: 2.., .. }) = self.settings.count(copies)
            && let Some(size) = whole(count.value)
        {
            let size = combined(&dp.with(peers), "/", &count, size);
            self.set_with(Key::ShardSize, Ok(size), move |size| Some((copies, whole(size)?)));
        }
    }

    /// Rounds the length up to what tensor and context parallelism can split, as a front end pads its batches.
    pub(crate) fn pad_sequence(&mut self) {
        let (Ok(seq), Ok(tp), Ok(cp)) = (self.count(Key::Seq), self.degree(Key::Tp), self.degree(Key::Cp))
        else {
            return;
        };
        let multiple = product([tp, if cp > 1 { product([2, cp]) } else { 1 }]);
        if let Some(padded) =
            seq.value.checked_next_multiple_of(multiple).filter(|&padded| padded > seq.value)
        {
            self.set(Key::Seq, Ok(seq.with(padded)));
        }
    }

    /// Forms the micro-batches of a job that fills each with up to `budget` tokens on each context-parallel GPU, or
    /// else in all. Their number depends on the data, so this takes the worst case: every sample is of full length,
    /// and the last micro-batch is as full as the others. Fixes and plans change the budget.
    pub(crate) fn pack(&mut self, budget: &'static str, is_per_gpu: bool) {
        let spread = if is_per_gpu { self.degree(Key::Cp) } else { Ok(1) };
        self.unset(Key::Packing);
        // Real lengths are packed step by step, when the job is simulated.
        if self.settings.docs.stated(Key::SeqLengths).is_some() {
            let capacity = self
                .settings
                .count(budget)
                .and_then(|tokens| Ok(tokens.with(product([tokens.value, spread?]))));
            self.set(Key::MaxTokens, capacity);
            return self.set(Key::MicroBatch, Ok(Setting::derived("the least micro-batch", 1_u64)));
        }
        let length = self.count(Key::Seq).map(|seq| seq.value);
        let formed = (|| {
            let (tokens, dp) = (self.settings.count(budget)?, self.dp()?.value);
            let global = self.count(Key::GlobalBatch)?;
            let share = global.value.div_ceil(dp);
            let capacity = product([tokens.value, spread.clone()?]);
            let samples = length.clone().map_or(1, |length| (capacity / length).clamp(1, share));
            let is_interleaved = self.degree(Key::Chunks)? > 1;
            let group = if is_interleaved {
                self.count(Key::GroupSize).map_or(self.degree(Key::Pp)?, |size| size.value)
            } else {
                1
            };
            let microbatches = share.div_ceil(samples).div_ceil(group);
            // Shorter samples can fill what whole ones leave of the budget.
            let seq =
                length.clone().map(|length| length.max(capacity.min(product([share, length])) / samples));
            let named = |name: &str, value| Setting {
                value,
                origin: Origin { span: tokens.origin.span.clone(), ..Origin::derived(name) },
            };
            Ok::<_, Missing>((
                named("the samples of a micro-batch", samples),
                named("the packed batch", product([samples, microbatches, group, dp])),
                seq.map(|seq| named("the packed length", seq)),
            ))
        })();
        let each = length.ok().zip(spread.ok());
        let inverse =
            move |samples| each.map(|(length, spread)| (budget, product([samples, length]).div_ceil(spread)));
        self.keep_written_batch();
        self.is_packed = self.written_batch.is_some();
        match formed {
            Ok((samples, batch, seq)) => {
                self.set_with(Key::MicroBatch, Ok(samples), inverse);
                self.replace(Key::GlobalBatch, Ok(batch));
                self.set(Key::Seq, seq);
            }
            // The engine still sees the batch as it is written, and reports one that is no count.
            Err(missing) => self.set_with(Key::MicroBatch, Err(missing), inverse),
        }
    }

    /// Lets a replica's last micro-batch be short, and takes it to be full. `pack` has done so for a packed batch.
    pub(crate) fn allow_short_micro_batch(&mut self) {
        let (Ok(global), Ok(micro), Ok(dp)) =
            (self.count(Key::GlobalBatch), self.count(Key::MicroBatch), self.dp())
        else {
            return;
        };
        let share = global.value / dp.value;
        if !self.is_packed && global.value.is_multiple_of(dp.value) && !share.is_multiple_of(micro.value) {
            let samples = micro.value.min(share);
            self.replace(Key::MicroBatch, Ok(micro.with(samples)));
            self.keep_written_batch();
            let full = product([samples, share.div_ceil(samples), dp.value]);
            self.replace(Key::GlobalBatch, Ok(global.with(full)));
        }
    }

    fn keep_written_batch(&mut self) {
        self.written_batch = self.item(&Target::Own(Key::GlobalBatch)).map(|item| item.setting.clone());
    }

    /// The number of GPUs that the script makes visible, if it lists them.
    pub(crate) fn visible_gpus(&self) -> Option<Known<u64>> {
        let mut lists = ["$CUDA_VISIBLE_DEVICES", "$ASCEND_RT_VISIBLE_DEVICES"].into_iter();
        let list = lists.find_map(|name| self.settings.get::<String>(name).optional().transpose())?;
        Some(list.map(|list| {
            let origin = Origin {
                span: list.origin.span,
                ..Origin::derived(format!("the length of {}", list.origin.key))
            };
            Setting { value: list.value.split(',').count() as u64, origin }
        }))
    }

    /// Has fixes and plans write a setting that follows from others as this key.
    pub(crate) fn spell_as(&mut self, key: Key, name: &'static str) {
        self.spelled.push((key, name));
    }
}
