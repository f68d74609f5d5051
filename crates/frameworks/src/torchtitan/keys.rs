//! Which release has which key. The keys tell the release where the user names none.

use std::ops::Range;

use pipeplan_diagnostics::words::nearest;
use pipeplan_diagnostics::{Entry, Role, Rule, Severity};
use pipeplan_job::{Change, Edit, Finding, Key, Origin, Version};

use super::about::{TITAN_RECIPE, TITAN_TOML};
use crate::{Documents, Review};

/// Stands for the sources before the first numbered release, whose keys moved from month to month.
pub(super) const GIT: Version = Version(0, 0, 2);
pub(super) const V0_1: Version = Version(0, 1, 0);
pub(super) const V0_2: Version = Version(0, 2, 0);
pub(super) const V0_2_1: Version = Version(0, 2, 1);
const V0_2_2: Version = Version(0, 2, 2);
pub(super) const V0_3: Version = Version(0, 3, 0);
pub(super) const V0_4: Version = Version(0, 4, 0);
pub(super) const FIRST: Version = Version(0, 0, 0);
const LAST: Version = Version(u32::MAX, 0, 0);
pub(super) const MOST_SHOWN: usize = 20;

pub(super) static CONFIG_KEY: Rule = Rule::new("torchtitan-config-key");
pub(super) static FIELD_FLAGS: Rule = Rule::new("no-field-flags");

/// Section, releases and keys. Of several places for one key, the first is where a fix writes it.
#[rustfmt::skip]
static KEYS: &[(&str, Range<Version>, &[&str])] = &[
    ("training", FIRST..V0_1, &[
        "batch_size", "warmup_steps", "data_parallel_degree", "data_parallel_replicate_degree",
        "data_parallel_shard_degree", "tensor_parallel_degree", "disable_loss_parallel", "fsdp_reshard_after_forward",
    ]),
    ("experimental", FIRST..V0_1, &[
        "pipeline_parallel_degree", "pipeline_parallel_split_points", "pipeline_parallel_schedule",
        "pipeline_parallel_schedule_csv", "pipeline_parallel_microbatches", "context_parallel_degree",
    ]),
    ("parallelism", FIRST..V0_1, &["pipeline_parallel_microbatches"]),
    ("parallelism", FIRST..LAST, &[
        "data_parallel_replicate_degree", "data_parallel_shard_degree", "tensor_parallel_degree",
        "pipeline_parallel_degree", "context_parallel_degree", "fsdp_reshard_after_forward",
        "pipeline_parallel_schedule", "pipeline_parallel_schedule_csv", "pipeline_parallel_layers_per_stage",
    ]),
    ("parallelism", FIRST..V0_2, &["pipeline_parallel_split_points"]),
    ("parallelism", FIRST..V0_2_2, &["enable_compiled_autograd"]),
    ("parallelism", FIRST..V0_3, &[
        "disable_loss_parallel", "enable_async_tensor_parallel", "context_parallel_rotate_method",
    ]),
    ("parallelism", FIRST..V0_4, &["pipeline_parallel_microbatch_size"]),
    ("parallelism", V0_2..V0_3, &["expert_tensor_parallel_degree"]),
    ("parallelism", V0_2..V0_4, &["module_fqns_per_model_part"]),
    ("parallelism", V0_2..LAST, &[
        "expert_parallel_degree", "pipeline_parallel_first_stage_less_layers",
        "pipeline_parallel_last_stage_less_layers",
    ]),
    ("parallelism", V0_2_1..V0_3, &["pipeline_parallel_expert_parallel_overlap", "expert_parallel_comm_backend"]),
    ("parallelism", V0_2_1..LAST, &["context_parallel_load_balancer"]),
    ("parallelism", V0_3..V0_4, &["enable_fsdp_symm_mem", "spmd_backend", "context_parallel_ptrr_mask_key"]),
    ("parallelism", V0_3..LAST, &["enable_sequence_parallel"]),
    ("parallelism", V0_4..LAST, &[
        "num_pp_microbatches", "pipeline_parallel_module_fqns_per_model_part", "fsdp_defer_gradient_reduction",
        "fsdp_symm_mem_scope", "pipeline_parallel_max_outstanding_sends", "pp_max_unsharded_active_stages",
        "pp_num_unshard_lookahead_factor", "save_parallelism_folder",
    ]),
    ("training", FIRST..LAST, &["steps", "enable_cpu_offload", "mixed_precision_param", "mixed_precision_reduce"]),
    ("training", FIRST..V0_2, &["compile"]),
    ("training", FIRST..V0_2_2, &["seed", "deterministic"]),
    ("training", FIRST..V0_3, &["dataset", "dataset_path"]),
    ("training", FIRST..V0_4, &["seq_len", "max_norm", "gc_freq", "gc_debug"]),
    ("training", V0_1..V0_4, &["local_batch_size", "global_batch_size"]),
    ("training", V0_2..V0_2_2, &["debug_moe_force_load_balance"]),
    ("training", V0_2..LAST, &["dtype"]),
    ("training", V0_2_1..V0_3, &["dataloader"]),
    ("training", V0_3..LAST, &["disable_cuda_graphs"]),
    ("training", V0_4..LAST, &[
        "num_tokens_per_microbatch_per_dp_rank", "num_tokens_per_train_step", "max_context_length",
        "cuda_graph_per_microbatch_group", "preprocess_microbatch_groups_lazily",
    ]),
];

/// The same setting under another name.
const RENAMED: [[&str; 2]; 4] = [
    ["batch_size", "local_batch_size"],
    ["seq_len", "max_context_length"],
    ["data_parallel_degree", "data_parallel_shard_degree"],
    ["module_fqns_per_model_part", "pipeline_parallel_module_fqns_per_model_part"],
];

/// The namespaces of torchtitan's settings, the one that wins first.
pub(super) const NAMESPACES: [Role; 3] = [Role::Args, TITAN_RECIPE, TITAN_TOML];

/// The section and the name of each key of a release.
fn keys_of(release: Version) -> impl Iterator<Item = (&'static str, &'static str)> {
    let rows = KEYS.iter().filter(move |(_, releases, _)| releases.contains(&release));
    rows.flat_map(|(section, _, names)| names.iter().map(move |name| (*section, *name)))
}

/// The dotted keys under which a release takes the setting `name`.
pub(super) fn places(name: &str, release: Version) -> Vec<String> {
    let renamed = RENAMED.iter().find(|names| names.contains(&name));
    keys_of(release)
        .filter(|(_, held)| *held == name || renamed.is_some_and(|names| names.contains(held)))
        .map(|(section, name)| format!("{section}.{name}"))
        .collect()
}

/// The dotted key that an entry sets, and whether it is a flag of the form `--section.no-key`.
pub(super) fn dotted(role: Role, entry: &Entry) -> (String, bool) {
    if role != Role::Args {
        return (entry.key.clone(), false);
    }
    let key = entry.key.trim_start_matches('-').replace('-', "_");
    (key.replacen(".no_", ".", 1), key.contains(".no_"))
}

/// A key that the user wrote in one of the sections of [`KEYS`].
struct Written<'j> {
    role: Role,
    entry: &'j Entry,
    section: String,
    name: String,
}

impl Written<'_> {
    fn releases(&self) -> impl Iterator<Item = &'static Range<Version>> {
        let rows = KEYS.iter().filter(|row| row.0 == self.section && row.2.contains(&self.name.as_str()));
        rows.map(|(_, releases, _)| releases)
    }

    fn fits(&self, release: Version) -> bool {
        self.releases().any(|releases| releases.contains(&release))
    }
}

fn written(docs: &Documents) -> impl Iterator<Item = Written<'_>> {
    let documents = NAMESPACES.into_iter().filter_map(|role| docs.document(role));
    let entries = documents.flat_map(|held| held.entries.iter().map(|entry| (held.role, entry)));
    entries.filter_map(|(role, entry)| {
        let (key, _) = dotted(role, entry);
        let (section, name) = key.split_once('.').filter(|(_, name)| !name.contains('.'))?;
        let written = Written { role, entry, section: section.into(), name: name.into() };
        (matches!(section, "parallelism" | "training") || written.fits(GIT)).then_some(written)
    })
}

fn field_flags(docs: &Documents) -> impl Iterator<Item = &Entry> {
    let flags = docs.entries(Role::Args).iter();
    flags.filter(|entry| entry.key.starts_with("--") && entry.key.contains('.'))
}

/// The newest release that has the job's keys and takes its kind of file, or else the one that lacks the fewest.
pub(super) fn infer_release(docs: &Documents) -> Version {
    let recipe = docs.document(TITAN_RECIPE).is_some() || docs.has(Role::Args, "--module");
    let for_0_3 = field_flags(docs).next().is_some() || docs.has(TITAN_RECIPE, "model_spec");
    let candidates: &[Version] = match (docs.document(TITAN_TOML).is_some() && !recipe, for_0_3) {
        (true, _) => &[V0_2_2, V0_2, V0_1, GIT, V0_3, V0_4],
        (false, true) if recipe => &[V0_3, V0_4],
        (false, true) => &[V0_3, V0_2_2, V0_2, V0_1, GIT, V0_4],
        (false, false) => &[V0_4, V0_3],
    };
    let known: Vec<_> = written(docs).filter(|key| key.releases().next().is_some()).collect();
    let misfits = |release: &Version| known.iter().filter(|key| !key.fits(*release)).count();
    candidates.iter().copied().min_by_key(misfits).unwrap_or(V0_4)
}

/// Whether the user named the release, so that what it lacks is certain.
pub(super) fn release_is_named(docs: &Documents) -> bool {
    docs.stated(Key::Framework).is_some_and(|(_, entry)| entry.value.to_string().contains('@'))
}

pub(super) fn check(review: &mut Review<'_>) {
    let (docs, release) = (review.docs, review.release());
    // The sources before 0.1 had many more keys than are listed, and ignored the rest.
    let misfit =
        |key: &Written<'_>| !key.fits(release) && (release >= V0_1 || key.releases().next().is_some());
    for key in written(docs).filter(misfit).take(MOST_SHOWN) {
        report_key(review, &key);
    }
    if let Some(first) = field_flags(docs).next().filter(|_| release >= V0_4) {
        // The sources between 0.3 and 0.4 have the keys of 0.4, and still take these flags and a module's short name.
        let short =
            docs.entry(Role::Args, "--module").is_some_and(|name| !name.value.to_string().contains('.'));
        let severity = if short && !release_is_named(docs) { Severity::Warning } else { Severity::Error };
        let message = format!("torchtitan {release} has no flag {}", first.key);
        let finding = review.report(&FIELD_FLAGS, severity, message);
        finding.note("releases up to 0.3 take --section.key flags; from 0.4 the recipe sets every field");
        let mut edits = Vec::new();
        for entry in field_flags(docs).take(MOST_SHOWN) {
            finding.at(&Origin::given(Role::Args, entry), "");
            let (key, negated) = dotted(Role::Args, entry);
            let number = entry.value.to::<i64>().map(Into::into);
            let value = if negated { false.into() } else { number.unwrap_or_else(|| entry.value.clone()) };
            edits.extend([Edit::remove(Role::Args, &entry.key), Edit::set(TITAN_RECIPE, key, value)]);
        }
        finding.fix(edits, "which moves it into the recipe");
    }
}

/// Whether the job names a module that adds to the configuration.
pub(super) fn is_extended(docs: &Documents) -> bool {
    ["job.custom_config_module", "experimental.custom_args_module"].iter().any(|hook| {
        NAMESPACES.iter().filter_map(|&role| docs.document(role)).any(|document| {
            let sets = |entry: &Entry| dotted(document.role, entry).0 == *hook && !entry.value.is("");
            document.entries.iter().any(sets)
        })
    })
}

pub(super) fn report_unknown<'r>(
    review: &'r mut Review<'_>,
    what: &str,
    origin: &Origin,
    ignored: bool,
    certain: bool,
) -> &'r mut Finding {
    let severity = if certain && !ignored { Severity::Error } else { Severity::Warning };
    let release = review.release();
    let finding = review.report(&CONFIG_KEY, severity, format!("torchtitan {release} has no {what}"));
    finding.at(origin, "").note(match (ignored, certain) {
        (true, _) => "this release ignores it; from 0.2 it stops the run",
        (false, true) => "an unknown name stops the run",
        (false, false) => "it stops the run, unless your sources or a custom configuration module add it",
    })
}

fn report_key(review: &mut Review<'_>, key: &Written<'_>) {
    let (docs, release) = (review.docs, review.release());
    let names = || keys_of(release).map(|(_, name)| name);
    let likely = nearest(&key.name, names()).filter(|near| strsim::damerau_levenshtein(near, &key.name) <= 2);
    let extended = is_extended(docs);
    // A custom module adds keys of its own.
    if extended && likely.is_none() {
        return;
    }
    let ignored = release < V0_2 && key.role != Role::Args;
    let certain = !extended && (release_is_named(docs) || likely.is_some_and(|near| near != key.name));
    let origin = Origin::given(key.role, key.entry);
    let finding = report_unknown(review, &format!("key {}", origin.key), &origin, ignored, certain);
    if let Some(releases) = key.releases().last() {
        finding.note(match releases.start > release {
            true => format!("it arrives in {}", releases.start),
            false => format!("releases before {} have it", releases.end),
        });
    }
    let meant = places(likely.unwrap_or(&key.name), release).into_iter().next();
    let dashes = if key.role == Role::Args { "--" } else { "" };
    let moved = meant.map(|place| Edit::set(key.role, format!("{dashes}{place}"), key.entry.value.clone()));
    finding.fix([Edit::drop(&origin)].into_iter().chain(moved).map(Change::from), "");
}
