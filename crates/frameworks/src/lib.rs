//! All that pipeplan knows about launchers, engines and front ends.
//!
//! A [`Reader`] turns flags and files into [`Documents`]. [`apply_rules`] applies the rules of their framework, which
//! report findings and fill the typed job that everything downstream works from.

// What all frameworks share.
mod documents;
mod effects;
mod engine;
mod framework;
mod front_end;
mod given;
mod judge;
mod launchers;
mod log;
mod planning;
mod program;
mod read;
mod registry;
mod requirements;
mod review;
mod rules;
mod translate;
mod what_if;

mod accelerate;
mod adopted;
mod automodel;
mod axolotl;
mod bridge;
mod deepspeed;
mod fairseq;
mod llama_factory;
mod megatron;
mod merak;
mod nanotron;
mod nemo;
mod nemo_rl;
mod neox;
mod primus;
mod pytorch;
mod slime;
mod swift;
mod torchtitan;
mod trl;
mod verl;

pub use documents::{Documents, Launch};
pub use effects::Effects;
pub use framework::{Framework, NamedSchedule, Target};
pub use given::{GivenOrder, Place, Sheet};
pub use judge::{apply_rules, at_full_batch, companions, freedom, or_blank, pasted, rules_applied, spell};
pub use launchers::{Launchers, resized};
pub use log::run::{LoggedRun, LoggedStep, OutOfMemory, Peak, PeakKind};
pub use planning::{ExpertTp, Freedom, Grid, Pasted, Splits};
pub use read::inputs::Inputs;
pub use read::scenario::scenario_schema;
pub use read::schedule_csv::schedule_csv;
pub use read::script::ScriptRun;
pub use read::trace::measured_scenario;
pub use read::{Reader, read};
pub use registry::{LAUNCHERS, frameworks, schedule_library};
pub use review::{Reporter, Review};
pub use rules::defects::record_run;
pub use rules::given::{CsvLoader, runs_traced_order};
pub use rules::schedule::find_schedule;
pub use what_if::{complete_plan, note_other_releases, spell_fully};

/// The explanations of the rules that belong to no framework, each text under its heading.
pub const SHARED_RULES: [(&str, &str); 3] = [
    ("Any framework", include_str!("rules/rules.toml")),
    ("Launchers", include_str!("launchers/rules.toml")),
    ("Front ends", include_str!("translate/rules.toml")),
];
