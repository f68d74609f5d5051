//! The pipeline engine: what it refuses or ignores, and which layers each stage gets.

use pipeplan_diagnostics::words::count;
use pipeplan_diagnostics::{Missing, Refusal, Rule, Topic};
use pipeplan_job::numbers::product;
use pipeplan_job::{Change, Edit, Job, Key, Recompute, Setting, Version};

use super::config::Config;
use super::partition;
use super::startup::Host;
use crate::Review;
use crate::rules::keys::{names, removal, underline};

pub(crate) static PIPE_ZERO: Rule = Rule::new("pipe-zero").about(Topic::PipelineSharding);
static JSON_IGNORED: Rule = Rule::new("pipe-json-ignored");
static OVERLAP: Rule = Rule::new("pipe-overlap");
static PARTITION_METHOD: Rule = Rule::new("partition-method");
static EMPTY_STAGE: Rule = Rule::new("empty-stage");

/// Balancing takes layers^2 x stages steps.
const MOST_STEPS: u64 = 1 << 26;
const MOST_LAYERS: u64 = 4096;

pub(super) fn check_zero(review: &mut Review<'_>, host: &Host, release: Version) {
    if release < Version(0, 3, 16) || !review.job.zero_stage.is_mentioned() {
        return;
    }
    let Some(pipeline) = &host.pipeline else {
        if let Err(missing) = review.job.pp.or(1_u64) {
            review.skip(&PIPE_ZERO, &missing);
        }
        return;
    };
    review.check(&PIPE_ZERO, |report| {
        let stage = report.job.zero_stage.need()?;
        let is_one = report.job.pp.get() == Some(1);
        if stage.value >= 2 {
            let finding = report.error(format!("ZeRO stage {} cannot run with DeepSpeed's pipeline engine", stage.value));
            finding
                .at(&stage.origin, "shards the gradients")
                .at(pipeline, "makes a pipeline module")
                .note("a pipeline accumulates whole gradients over its micro-batches, so it takes only ZeRO stage 0 or 1");
            if is_one {
                finding.note(format!("{} uses that engine for a pipeline module even with one stage", host.title));
            }
            let keep = format!("which keeps ZeRO stage {}", stage.value);
            finding
                .fix(host.without_pipeline.clone(), keep)
                .fix([Edit::at(&stage.origin, 1_u64)], "which still shards the optimizer state");
        }
        Ok(())
    });
}

pub(super) fn check_keys(review: &mut Review<'_>, config: &Config, is_pipeline: bool) {
    let mut unread = config.members("pipeline");
    unread.retain(|(name, _)| matches!(*name, "stages" | "partition"));
    if !unread.is_empty() {
        let message = format!("DeepSpeed never reads {} in the pipeline section", names(&unread));
        underline(review.warning(&JSON_IGNORED, message), &unread, "has no effect")
            .note("the script passes num_stages and partition_method to PipelineModule; tell pipeplan with --pp and --partition-method")
            .fix(removal(&unread), "");
    }
    let overlap = config
        .get("zero_optimization.overlap_comm")
        .and_then(|setting| Some(setting.with(setting.value.truth()?)));
    let stage = review.job.zero_stage.get();
    if let Some(asked) = overlap.as_ref().filter(|asked| asked.value && is_pipeline && stage == Some(1)) {
        review
            .warning(&OVERLAP, "DeepSpeed switches overlap_comm off in a pipeline")
            .at(&asked.origin, "has no effect")
            .fix([Edit::drop(&asked.origin)], "");
    }
    let overlap = overlap.unwrap_or_else(|| Setting::derived("overlap_comm", stage == Some(3)));
    review.job.overlap_dp.fill(&Ok(overlap.with(overlap.value && !is_pipeline)));
    let interval = config.get("pipeline.activation_checkpoint_interval");
    if let Some(setting) = interval.filter(|setting| is_pipeline && setting.value.to::<u64>() > Some(0)) {
        review.job.recompute.fill(&Ok(setting.with(Recompute::Full)));
        review.job.recompute_interval.fill(&setting.to());
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Method {
    Uniform,
    Parameters,
    Type,
}

fn method(review: &mut Review<'_>) -> Result<Method, Missing> {
    let named = review.job.partition_method.or("parameters".to_owned())?;
    match named.value.to_lowercase().as_str() {
        "uniform" => Ok(Method::Uniform),
        "parameters" => Ok(Method::Parameters),
        name if name.starts_with("type:") => Ok(Method::Type),
        _ => {
            review
                .error(&PARTITION_METHOD, format!("PipelineModule has no partition method `{}`", named.value))
                .at(&named.origin, "")
                .note("it has uniform, parameters and type:REGEX")
                .fix([Change::set(Key::PartitionMethod, "parameters")], "the default");
            Err(Missing::after_error())
        }
    }
}

/// The weights of the embedding and of one layer's matrices, where the model's shape is known.
fn parameters(job: &Job) -> Option<(u64, u64)> {
    let size = |key| job.count(key).get().filter(|&size| size > 0);
    let (hidden, heads) = (size(Key::Hidden)?, size(Key::Heads)?);
    let head = size(Key::HeadDim).unwrap_or(hidden / heads);
    let attention = product([2, hidden, head, heads + size(Key::KvHeads).unwrap_or(heads)]);
    let ffn = size(Key::ExpertFfn).or(size(Key::Ffn)).unwrap_or(4 * hidden);
    let matrices = 2 + u64::from(job.gated_mlp.get() == Some(true));
    let mlp = product([matrices, hidden, ffn, size(Key::Experts).unwrap_or(1)]);
    Some((product([size(Key::Vocab)?, hidden]), attention.saturating_add(mlp)))
}

/// The weights of the module's layers, and whether the first and the last are the embedding and the head.
fn weights(job: &Job, method: Method) -> Result<Option<(Vec<u64>, bool)>, Refusal> {
    let layers = job.layers.get();
    if let Ok(given) = job.layer_weights.need() {
        let entries = given.value.len() as u64;
        return match layers {
            Some(layers) if entries != layers && entries != layers + 2 => {
                let message = format!(
                    "{} has {entries} entries, but the model has {layers} layers",
                    given.origin.name()
                );
                Err(Refusal::new(message)
                    .help("give one for each layer, or two more for the embedding and the head".to_owned()))
            }
            _ => Ok(Some((given.value, layers.is_some_and(|layers| entries > layers)))),
        };
    }
    let Some(layers) = layers.filter(|&layers| layers <= MOST_LAYERS) else { return Ok(None) };
    let (end, layer) = match (method, parameters(job)) {
        (Method::Parameters, Some((embedding, layer))) => (Some(embedding), layer),
        _ => ((job.embedding_slots.get() == Some(true)).then_some(1), 1),
    };
    let all = end.into_iter().chain(std::iter::repeat_n(layer, layers as usize)).chain(end);
    Ok(Some((all.collect(), end.is_some())))
}

/// Cuts the layers as `PipelineModule` would, unless the user has said how.
pub(crate) fn split(review: &mut Review<'_>, release: Version) -> Result<(), Refusal> {
    let Ok(method) = method(review) else { return Ok(()) };
    let job = &review.job;
    let is_v = job.schedule.get().is_some_and(|name| name.to_lowercase().contains("dualpipe"));
    let is_chunked =
        is_v || job.chunks.get() > Some(1) || review.docs.optimizing || !review.docs.given.is_empty();
    let (Ok(pp), Some((weights, has_ends)), false) =
        (job.pp.need(), weights(job, method)?, is_chunked || job.layers_per_stage.is_mentioned())
    else {
        return Ok(());
    };
    let layers = weights.len();
    if pp.value > MOST_LAYERS || product([layers as u64, layers as u64, pp.value]) > MOST_STEPS {
        review.skip(&EMPTY_STAGE, &Missing::new("the split of this many layers", Key::LayersPerStage.flag()));
        return Ok(());
    }
    let bounds = match method {
        Method::Uniform => partition::uniform(layers, pp.value as usize, release),
        _ => partition::balanced(&weights, pp.value as usize, release),
    };
    review.check(&EMPTY_STAGE, |report| {
        let empty = bounds.windows(2).filter(|pair| pair[0] >= pair[1]).count() as u64;
        if empty > 0 {
            let cut = count(layers as u64, "layer");
            report
                .warning(format!(
                    "DeepSpeed cuts {cut} so that it leaves {empty} of the {} stages empty",
                    pp.value
                ))
                .at(&pp.origin, "")
                .fix([Edit::flag(Key::PartitionMethod, "uniform")], "");
        }
        Ok(())
    });
    let inner = |bound: usize| if has_ends { bound.clamp(1, layers - 1) } else { bound };
    let sizes = bounds.windows(2).map(|pair| inner(pair[1]).saturating_sub(inner(pair[0])) as u64);
    review.job.layers_per_stage.derive(sizes.collect::<Vec<_>>());
    Ok(())
}
