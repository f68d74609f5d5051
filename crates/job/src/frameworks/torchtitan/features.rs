//! Features that exclude each other.

use super::config::Config;
use super::keys::{V0_3, V0_4};
use super::model::{size, with_degree};
use crate::numbers::product;
use crate::{Edit, Key, Review, Rule, Setting, Severity};

const VALIDATION: &str = "torchtitan 0.4.0: config/validation.py";

static NO_PIPELINE: Rule = Rule {
    id: "feature-no-pp",
    summary: "In torchtitan, multi-token prediction and SPMD type checking run without a pipeline.",
    why: "Neither is implemented across stages.",
    example: "debug.spmd_typechecking=True fails with pp 2.",
    upstream: "torchtitan 0.4.0: config/validation.py and training_engine.py",
};

static CP_ATTENTION: Rule = Rule {
    id: "cp-attention",
    summary: "In torchtitan 0.4, context parallelism has an attention kernel made for it.",
    why: "A recipe selects one with ContextParallelTransform. pipeplan does not build the model, so it only warns when \
          it sees none. Ulysses gives each GPU whole heads, so tp x cp must divide both head counts.",
    example: "With 8 key/value heads and tp 4, Ulysses fails with cp 4 and runs with cp 2.",
    upstream: VALIDATION,
};

static EP_CUDA_GRAPHS: Rule = Rule {
    id: "ep-cuda-graphs",
    summary: "In torchtitan 0.4, expert parallelism runs without CUDA graphs, or with non-blocking HybridEP.",
    why: "Graphs are on by default, and the other token dispatchers wait for the CPU. pipeplan does not build the model, \
          so it only warns.",
    example: "With ep 8, set training.disable_cuda_graphs=True.",
    upstream: VALIDATION,
};

static CONTEXT_LENGTH: Rule = Rule {
    id: "context-length",
    summary: "In torchtitan 0.4, the model and the training have the same context length.",
    why: "The data path and the rotary cache are built from one each.",
    example: "A model built with seq_len=4096 fails with the default training.max_context_length of 2048.",
    upstream: VALIDATION,
};

pub(super) static RULES: [&Rule; 4] = [&NO_PIPELINE, &CP_ATTENTION, &EP_CUDA_GRAPHS, &CONTEXT_LENGTH];

pub(super) fn check(review: &mut Review<'_>, config: Config<'_>) {
    let above_one = |key| review.facts.need::<u64>(key).ok().filter(|degree| degree.value > 1);
    let [pp, cp, ep] = [Key::Pp, Key::Cp, Key::Ep].map(above_one);
    if let Some(pp) = pp.filter(|_| config.release >= V0_3) {
        let typed = config.peek::<String>("spmd_backend").is_none_or(|backend| backend.value == "spmd_types");
        let checking = config.peek::<bool>("debug.spmd_typechecking").filter(|on| on.value && typed);
        let predicting = config.peek::<u64>("model.mtp_layers").filter(|layers| layers.value > 0);
        let features = [
            checking.map(|on| ("SPMD type checking", on.origin)),
            predicting
                .filter(|_| config.release >= V0_4)
                .map(|layers| ("multi-token prediction", layers.origin)),
        ];
        for (feature, origin) in features.into_iter().flatten() {
            let without = with_degree(&review.facts, Key::Pp, 1, "");
            let finding =
                review.report(&NO_PIPELINE, Severity::Error, format!("{feature} does not run with {pp}"));
            finding.at(&origin, "").at(&pp.origin, "").fix([Edit::drop(&origin)], "").fix_first_of(without);
        }
    }
    if config.release < V0_4 {
        return;
    }
    // Only the language models that torchtitan builds itself are known to need a kernel.
    let is_decoder = config.peek::<String>("model.name").map_or(!config.is_recipe(), |name| {
        !name.value.starts_with("flux") && !name.value.starts_with("transformers")
    });
    if let Some(cp) = cp.filter(|_| is_decoder) {
        check_attention(review, config, &cp);
    }
    let graphs = config.read::<bool>(review, "disable_cuda_graphs").or(false).ok().filter(|off| !off.value);
    if let (Some(ep), Some(graphs), None) = (ep, graphs, config.peek::<String>("model.token_dispatcher")) {
        review
            .report(&EP_CUDA_GRAPHS, Severity::Warning, format!("{ep} fails under CUDA graphs, which are on"))
            .at(&ep.origin, "")
            .at(&graphs.origin, "")
            .note("the exception is HybridEP with a non_blocking_capacity_factor")
            .fix([Edit::at(&graphs.origin, true)], "");
    }
    if let Some(built) = config.peek::<u64>("model.max_context_length") {
        let trained = config.count(review, "max_context_length").or(2048);
        review.check(&CONTEXT_LENGTH, |report| {
            let trained = trained?;
            if trained.value != built.value {
                report
                    .error(format!("{trained} differs from the model's context length of {}", built.value))
                    .at(&trained.origin, "")
                    .at(&built.origin, format!("built for {}", built.value))
                    .fix([Edit::at(&trained.origin, built.value)], "");
            }
            Ok(())
        });
    }
}

fn check_attention(review: &mut Review<'_>, config: Config<'_>, cp: &Setting<u64>) {
    let kernel = config.read::<String>(review, "model.cp_attention").optional();
    review.check(&CP_ATTENTION, |report| {
        let Some(kernel) = kernel? else {
            report
                .warning(format!("{cp} needs a context-parallel attention kernel, and pipeplan sees none"))
                .at(&cp.origin, "")
                .note("a recipe selects one with apply_transforms(config, [ContextParallelTransform(...)])");
            return Ok(());
        };
        let facts = report.facts;
        for key in [Key::Heads, Key::KvHeads].into_iter().filter(|_| kernel.value.contains("Ulysses")) {
            let heads = size(facts, key).or_else(|_| size(facts, Key::Heads))?;
            let tp = facts.need::<u64>(Key::Tp)?;
            if !heads.value.is_multiple_of(product([tp.value, cp.value])) {
                let smaller = crate::numbers::nearest_divisors(heads.value / tp.value, cp.value).into_iter();
                let what = if key == Key::Heads { "attention heads" } else { "key/value heads" };
                report
                    .error(format!("Ulysses needs {tp} x {cp} to divide the model's {} {what}", heads.value))
                    .at(&cp.origin, "")
                    .at(&tp.origin, "")
                    .at(&kernel.origin, "selects Ulysses")
                    .fix_first_of(smaller.flat_map(|cp| with_degree(facts, Key::Cp, cp, "")));
                break;
            }
        }
        Ok(())
    });
}
