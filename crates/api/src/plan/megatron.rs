//! A layout as Megatron's arguments. Each is set or removed, so that nothing of a script's own layout lingers.

use pipeplan_cost::{Dtype, Partition, Recompute, Training, Workload};
use pipeplan_job::{Edit, Job, Namespace, Value, Version};
use pipeplan_search::plan::Cut;

const FIRST_AND_LAST: Version = Version(0, 9, 0);
pub(super) const EXPERT_TP: Version = Version(0, 10, 0);
/// The release that brought the places of the embedding and the loss, and a flag for the chunk count.
const SLOTS: Version = Version(0, 11, 0);
const ANY_SPLIT: Version = Version(0, 13, 0);

/// The flags that only work with interleaving.
const INTERLEAVING: [&str; 3] = [
    "--overlap-p2p-communication-warmup-flush",
    "--overlap-param-gather-with-optimizer-step",
    "--microbatch-group-size-per-virtual-pipeline-stage",
];

#[derive(Default)]
struct Flags(Vec<Edit>);

impl Flags {
    fn put(&mut self, flag: &str, value: Option<impl Into<Value>>) {
        self.0.push(value.map_or_else(
            || Edit::remove(Namespace::Args, flag),
            |value| Edit::set(Namespace::Args, flag, value),
        ));
    }

    fn count(&mut self, flag: &str, count: Option<u32>) {
        self.put(flag, count.map(u64::from));
    }

    fn switch(&mut self, flag: &str, is_on: bool) {
        self.put(flag, is_on.then_some(true));
    }

    /// Leaves a script's flag alone where it can work.
    fn keep_if(&mut self, flag: &str, works: bool) {
        if !works {
            self.switch(flag, false);
        }
    }
}

/// The arguments of a job that has none yet, apart from its layout.
pub(super) fn training(training: &Training) -> Vec<Edit> {
    let mut flags = Flags::default();
    flags.switch("--bf16", matches!(training.dtype, Dtype::Bf16 | Dtype::Fp8));
    flags.switch("--fp16", training.dtype == Dtype::Fp16);
    flags.put("--fp8-format", (training.dtype == Dtype::Fp8).then_some("hybrid"));
    flags.put("--attention-backend", (!training.flash_attention).then_some("unfused"));
    flags.0
}

pub(super) fn layout(
    job: &Job,
    release: Version,
    workload: &Workload,
    cut: &Cut,
    group_size: Option<u32>,
) -> Vec<Edit> {
    let Workload { layout, training, .. } = workload;
    let batch = [layout.dp, layout.micro_batch, layout.microbatches].map(u64::from).iter().product::<u64>();
    let mut flags = Flags::default();
    let written = |flag| job.entry(Namespace::Args, flag).is_some();
    flags.count("--tensor-model-parallel-size", Some(layout.tp));
    flags.count("--pipeline-model-parallel-size", Some(layout.pp));
    for (flag, degree) in
        [("--context-parallel-size", layout.cp), ("--expert-model-parallel-size", layout.ep)]
    {
        flags.count(flag, (degree > 1 || written(flag)).then_some(degree));
    }
    flags.count("--expert-tensor-parallel-size", layout.expert_tp.filter(|_| release >= EXPERT_TP));
    flags.count("--micro-batch-size", Some(layout.micro_batch));
    flags.put("--global-batch-size", Some(batch));
    split(&mut flags, release, layout.pp, cut);
    INTERLEAVING.iter().for_each(|flag| flags.keep_if(flag, cut.chunks > 1));
    flags.count(INTERLEAVING[2], group_size.filter(|_| cut.chunks > 1));
    flags.keep_if("--defer-embedding-wgrad-compute", layout.pp > 1);
    let overlaps_experts = cut.schedule.name == "interleaved-overlap";
    flags.switch("--overlap-moe-expert-parallel-comm", overlaps_experts);
    if layout.ep > 1 && !written("--moe-token-dispatcher-type") {
        flags.put("--moe-token-dispatcher-type", Some("alltoall"));
    }
    flags.switch("--sequence-parallel", training.sequence_parallel);
    flags.switch("--tp-comm-overlap", training.overlap_tp);
    recomputation(&mut flags, training.recompute);
    if job.document(Namespace::Json).is_some() {
        deepspeed(&mut flags, job, workload, batch);
    } else {
        let is_sharded = training.zero_stage > 0;
        flags.switch("--use-distributed-optimizer", is_sharded);
        flags.switch("--overlap-grad-reduce", training.overlap_dp);
        flags.switch("--overlap-param-gather", training.overlap_dp && is_sharded);
    }
    flags.0
}

fn recomputation(flags: &mut Flags, recompute: Recompute) {
    let is_full = recompute == Recompute::Full;
    let granularity = super::request::recompute_name(recompute);
    flags.put("--recompute-granularity", (recompute != Recompute::None).then_some(granularity));
    flags.put("--recompute-method", is_full.then_some("uniform"));
    flags.count("--recompute-num-layers", is_full.then_some(1));
    flags.switch("--recompute-activations", false);
    flags.keep_if("--recompute-modules", recompute == Recompute::Selective);
    flags.switch("--distribute-saved-activations", false);
}

/// Under DeepSpeed its configuration repeats the batch, and holds the ZeRO stage.
fn deepspeed(flags: &mut Flags, job: &Job, workload: &Workload, batch: u64) {
    let Workload { layout, training, .. } = workload;
    let repeated = [
        (Namespace::Json, "train_batch_size", batch),
        (Namespace::Json, "train_micro_batch_size_per_gpu", layout.micro_batch.into()),
        (Namespace::Json, "gradient_accumulation_steps", layout.microbatches.into()),
        (Namespace::Args, "--zero-stage", training.zero_stage.into()),
    ];
    let written = repeated.into_iter().filter(|(namespace, key, _)| job.entry(*namespace, key).is_some());
    flags.0.extend(written.map(|(namespace, key, value)| Edit::set(namespace, key, value)));
    flags.0.push(Edit::set(Namespace::Json, "zero_optimization.stage", u64::from(training.zero_stage)));
}

/// The oldest way to say a split that can say it.
#[derive(PartialEq)]
enum Form {
    Even,
    Slots,
    Ends([u32; 2]),
    Listed,
}

impl Form {
    fn of(layers: &[u32], release: Version) -> Self {
        let (first, last) = (layers[0], layers[layers.len() - 1]);
        let inner = layers.get(1..layers.len() - 1).unwrap_or_default();
        let is_level = |each: u32| inner.iter().all(|&held| held == each);
        match () {
            () if first == last && is_level(first) => Self::Even,
            () if first == last && is_level(first + 1) && release >= SLOTS => Self::Slots,
            () if first.min(last) > 0 && is_level(layers[1]) && release >= FIRST_AND_LAST => {
                Self::Ends([first, last])
            }
            () => Self::Listed,
        }
    }
}

fn split(flags: &mut Flags, release: Version, pp: u32, cut: &Cut) {
    let form = match Form::of(&cut.layers, release) {
        // The flags for the ends count a whole rank's layers.
        Form::Ends(_) if cut.chunks > 1 || pp == 1 => Form::Listed,
        // Such a release refuses the layer count, and says so.
        Form::Listed if release < ANY_SPLIT => Form::Even,
        form => form,
    };
    let is_interleaved = cut.chunks > 1 && form != Form::Listed;
    let each = cut.layers[0] + u32::from(form == Form::Slots);
    flags.count("--num-layers-per-virtual-pipeline-stage", is_interleaved.then_some(each));
    flags.switch("--num-virtual-stages-per-pipeline-rank", false);
    flags.switch("--account-for-embedding-in-pipeline-split", form == Form::Slots);
    flags.switch("--account-for-loss-in-pipeline-split", form == Form::Slots);
    let ends = if let Form::Ends(ends) = form { ends.map(Some) } else { [None; 2] };
    flags.count("--decoder-first-pipeline-num-layers", ends[0]);
    flags.count("--decoder-last-pipeline-num-layers", ends[1]);
    flags.put("--pipeline-model-parallel-layout", (form == Form::Listed).then(|| listed(&cut.layers)));
}

/// `Et*2|(t*3|)*6tL`.
fn listed(layers: &[u32]) -> String {
    let stage = |&held: &u32| if held > 2 { format!("t*{held}") } else { "t".repeat(held as usize) };
    let [first, inner @ .., last] = layers else {
        return format!("E{}L", layers.iter().map(stage).collect::<String>());
    };
    let run = |run: &[u32]| match run.len() {
        1 => format!("{}|", stage(&run[0])),
        stages => format!("({}|)*{stages}", stage(&run[0])),
    };
    let inner: String = inner.chunk_by(|one, next| one == next).map(run).collect();
    format!("E{}|{inner}{}L", stage(first), stage(last))
}

/// The splits of a release that cannot take any; none for one that can.
pub(super) fn splits(release: Version, layers: u32, pp: u32, chunks: u32) -> Option<Vec<Vec<u32>>> {
    if release >= ANY_SPLIT {
        return None;
    }
    let stages = pp * chunks;
    let mut splits = Vec::from([false, true].map(|slots| Partition::even_layers(layers, stages, slots)));
    if chunks == 1 && pp > 1 {
        let each = (layers + 1).div_ceil(pp);
        let ends = layers.saturating_sub(each * (pp - 2));
        splits.push([vec![ends.div_ceil(2)], vec![each; pp as usize - 2], vec![ends / 2]].concat());
    }
    let refused = splits[0].clone();
    splits.retain(|split| match Form::of(split, release) {
        Form::Listed => false,
        Form::Ends(_) => chunks == 1,
        Form::Even | Form::Slots => true,
    });
    splits.sort();
    splits.dedup();
    Some(if splits.is_empty() { vec![refused] } else { splits })
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_listed_split_groups_equal_stages() {
        assert_eq!(super::listed(&[2, 3, 3, 3, 4, 0]), "Ett|(t*3|)*3t*4|L");
    }
}
