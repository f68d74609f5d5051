//! The pipeline engine: what it refuses or ignores, and which layers each stage gets.

use super::config::{Config, lax_bool, names, removal, underline};
use super::{Host, partition};
use crate::numbers::product;
use crate::words::count;
use crate::{Change, Edit, Facts, Gap, Key, Refusal, Review, Rule, Setting, Severity, Version};

pub(crate) static PIPE_ZERO: Rule = Rule {
    id: "pipe-zero",
    summary: "A pipeline module runs with ZeRO stage 0 or 1.",
    why: "The pipeline engine accumulates whole gradients over its micro-batches, and stages 2 and 3 shard them. It tests \
          the module's class, so one stage does not escape. Megatron-DeepSpeed builds a pipeline module unless \
          --no-pipeline-parallel is given.",
    example: "Stage 2 with 2 pipeline stages fails; stage 1 runs.",
    upstream: "DeepSpeed: deepspeed/runtime/pipe/engine.py, PipelineEngine.__init__",
};

static JSON_IGNORED: Rule = Rule {
    id: "pipe-json-ignored",
    summary: "The stage count and the partition method are given to PipelineModule, not in the JSON.",
    why: "DeepSpeed stores pipeline.stages and pipeline.partition and never reads them.",
    example: "`\"pipeline\": {\"stages\": 4}` makes no pipeline; PipelineModule(num_stages=4) does.",
    upstream: "DeepSpeed: deepspeed/runtime/config.py, get_pipeline_config",
};

static OVERLAP: Rule = Rule {
    id: "pipe-overlap",
    summary: "overlap_comm is not asked of a pipeline module.",
    why: "The engine switches it off, so gradients are reduced after the last backward.",
    example: "`\"overlap_comm\": true` at stage 1 does nothing in a pipeline.",
    upstream: "DeepSpeed: deepspeed/runtime/engine.py, _configure_zero_optimizer",
};

static PARTITION_METHOD: Rule = Rule {
    id: "partition-method",
    summary: "The partition method is uniform, parameters or type:REGEX, in any case.",
    why: "PipelineModule refuses any other, and a pattern that matches no layer. It names profile but does not implement it.",
    example: "type:transformer holds; balanced does not.",
    upstream: "DeepSpeed: deepspeed/runtime/pipe/module.py, _partition_layers",
};

static EMPTY_STAGE: Rule = Rule {
    id: "empty-stage",
    summary: "DeepSpeed's partitioner gives every stage a layer.",
    why: "With fewer layers than stages the last ones get nothing, and it does not object. Before 0.12.5 its balancing \
          can leave stages empty even with enough layers.",
    example: "5 equal layers on 4 stages are cut 2, 2, 1, 0 in 0.12.4.",
    upstream: "DeepSpeed: deepspeed/runtime/utils.py, partition_uniform and partition_balanced",
};

pub(super) static RULES: [&Rule; 5] = [&PIPE_ZERO, &JSON_IGNORED, &OVERLAP, &PARTITION_METHOD, &EMPTY_STAGE];

/// Balancing takes layers^2 x stages steps.
const MOST_STEPS: u64 = 1 << 26;
const MOST_LAYERS: u64 = 4096;

pub(super) fn check_zero(review: &mut Review<'_>, host: &Host, release: Version) {
    if release < Version(0, 3, 16) || !review.facts.mentions(Key::ZeroStage) {
        return;
    }
    let Some(pipeline) = &host.pipeline else {
        if let Err(gap) = review.facts.or(Key::Pp, 1_u64) {
            review.skip(&PIPE_ZERO, &gap);
        }
        return;
    };
    review.check(&PIPE_ZERO, |report| {
        let stage = report.facts.need::<u64>(Key::ZeroStage)?;
        let is_one = report.facts.get::<u64>(Key::Pp) == Some(1);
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
        underline(review.report(&JSON_IGNORED, Severity::Warning, message), &unread, "has no effect")
            .note("the script passes num_stages and partition_method to PipelineModule; tell pipeplan with --pp and --partition-method")
            .fix(removal(&unread), "");
    }
    let overlap =
        config.get("zero_optimization.overlap_comm").and_then(|held| Some(held.with(lax_bool(&held.value)?)));
    let stage = review.facts.get::<u64>(Key::ZeroStage);
    if let Some(asked) = overlap.as_ref().filter(|asked| asked.value && is_pipeline && stage == Some(1)) {
        review
            .report(&OVERLAP, Severity::Warning, "DeepSpeed switches overlap_comm off in a pipeline")
            .at(&asked.origin, "has no effect")
            .fix([Edit::drop(&asked.origin)], "");
    }
    let overlap = overlap.unwrap_or_else(|| Setting::derived("overlap_comm", stage == Some(3)));
    review.facts.fill(Key::OverlapDp, &Ok(overlap.with(overlap.value && !is_pipeline)));
    let interval = config.get("pipeline.activation_checkpoint_interval");
    if let Some(held) = interval.filter(|held| is_pipeline && held.value.to::<u64>() > Some(0)) {
        review.facts.fill(Key::Recompute, &Ok(held.with("full")));
        review.facts.fill(Key::RecomputeInterval, &Ok(held.clone()));
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Method {
    Uniform,
    Parameters,
    Type,
}

fn method(review: &mut Review<'_>) -> Result<Method, Gap> {
    let named = review.facts.or(Key::PartitionMethod, "parameters".to_owned())?;
    match named.value.to_lowercase().as_str() {
        "uniform" => Ok(Method::Uniform),
        "parameters" => Ok(Method::Parameters),
        name if name.starts_with("type:") => Ok(Method::Type),
        _ => {
            review
                .report(
                    &PARTITION_METHOD,
                    Severity::Error,
                    format!("PipelineModule has no partition method `{}`", named.value),
                )
                .at(&named.origin, "")
                .note("it has uniform, parameters and type:REGEX")
                .fix([Change::set(Key::PartitionMethod, "parameters")], "the default");
            Err(Gap::blocked())
        }
    }
}

/// The weights of the embedding and of one layer's matrices, where the model's shape is known.
fn parameters(facts: &Facts) -> Option<(u64, u64)> {
    let size = |key| facts.get::<u64>(key).filter(|&size| size > 0);
    let (hidden, heads) = (size(Key::Hidden)?, size(Key::Heads)?);
    let head = size(Key::HeadDim).unwrap_or(hidden / heads);
    let attention = product([2, hidden, head, heads + size(Key::KvHeads).unwrap_or(heads)]);
    let ffn = size(Key::ExpertFfn).or(size(Key::Ffn)).unwrap_or(4 * hidden);
    let matrices = 2 + u64::from(facts.get(Key::GatedMlp) == Some(true));
    let mlp = product([matrices, hidden, ffn, size(Key::Experts).unwrap_or(1)]);
    Some((product([size(Key::Vocab)?, hidden]), attention.saturating_add(mlp)))
}

/// The weights of the module's layers, and whether the first and the last are the embedding and the head.
fn weights(facts: &Facts, method: Method) -> Result<Option<(Vec<u64>, bool)>, Refusal> {
    let layers = facts.get::<u64>(Key::Layers);
    if let Ok(given) = facts.need::<Vec<u64>>(Key::LayerWeights) {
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
    let (end, layer) = match (method, parameters(facts)) {
        (Method::Parameters, Some((embedding, layer))) => (Some(embedding), layer),
        _ => ((facts.get(Key::EmbeddingSlots) == Some(true)).then_some(1), 1),
    };
    let all = end.into_iter().chain(std::iter::repeat_n(layer, layers as usize)).chain(end);
    Ok(Some((all.collect(), end.is_some())))
}

/// Cuts the layers as `PipelineModule` would, unless the user has said how.
pub(crate) fn split(review: &mut Review<'_>, release: Version) -> Result<(), Refusal> {
    let Ok(method) = method(review) else { return Ok(()) };
    let facts = &review.facts;
    let is_v =
        facts.get::<String>(Key::Schedule).is_some_and(|name| name.to_lowercase().contains("dualpipe"));
    let is_chunked = is_v
        || facts.get::<u64>(Key::Chunks) > Some(1)
        || review.job.optimizing
        || !review.job.given.is_empty();
    let (Ok(pp), Some((weights, has_ends)), false) = (
        facts.need::<u64>(Key::Pp),
        weights(facts, method)?,
        is_chunked || facts.mentions(Key::LayersPerStage),
    ) else {
        return Ok(());
    };
    let layers = weights.len();
    if pp.value > MOST_LAYERS || product([layers as u64, layers as u64, pp.value]) > MOST_STEPS {
        review.skip(&EMPTY_STAGE, &Gap::new("the split of this many layers", Key::LayersPerStage.flag()));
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
    let held = bounds.windows(2).map(|pair| inner(pair[1]).saturating_sub(inner(pair[0])) as u64);
    review.facts.derive(Key::LayersPerStage, held.collect::<Vec<_>>());
    Ok(())
}
