//! Features that exclude each other.

use pipeplan_diagnostics::Rule;
use pipeplan_job::numbers::product;
use pipeplan_job::{Edit, Key, Setting};

use super::config::Config;
use super::keys::{V0_3, V0_4};
use super::model::{size, with_degree};
use crate::Review;

static NO_PIPELINE: Rule = Rule::new("feature-no-pp");
static CP_ATTENTION: Rule = Rule::new("cp-attention");
static EP_CUDA_GRAPHS: Rule = Rule::new("ep-cuda-graphs");
static CONTEXT_LENGTH: Rule = Rule::new("context-length");

pub(super) fn check(review: &mut Review<'_>, config: Config<'_>) {
    let above_one = |key| review.job.count(key).need().ok().filter(|degree| degree.value > 1);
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
            let without = with_degree(&review.job, Key::Pp, 1, "");
            let finding = review.error(&NO_PIPELINE, format!("{feature} does not run with {pp}"));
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
            .warning(&EP_CUDA_GRAPHS, format!("{ep} fails under CUDA graphs, which are on"))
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
        let job = report.job;
        for key in [Key::Heads, Key::KvHeads].into_iter().filter(|_| kernel.value.contains("Ulysses")) {
            let heads = size(job, key).or_else(|_| size(job, Key::Heads))?;
            let tp = job.tp.need()?;
            if !heads.value.is_multiple_of(product([tp.value, cp.value])) {
                let smaller =
                    pipeplan_job::numbers::nearest_divisors(heads.value / tp.value, cp.value).into_iter();
                let what = if key == Key::Heads { "attention heads" } else { "key/value heads" };
                report
                    .error(format!("Ulysses needs {tp} x {cp} to divide the model's {} {what}", heads.value))
                    .at(&cp.origin, "")
                    .at(&tp.origin, "")
                    .at(&kernel.origin, "selects Ulysses")
                    .fix_first_of(smaller.flat_map(|cp| with_degree(job, Key::Cp, cp, "")));
                break;
            }
        }
        Ok(())
    });
}
