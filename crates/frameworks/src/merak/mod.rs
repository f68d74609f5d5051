//! Merak.

pub(crate) mod about;
mod read;
mod review;
mod spell;

use pipeplan_diagnostics::{Document, Refusal, Role, Value};
use pipeplan_job::{Change, Edit, Key, Version};
use pipeplan_syntax::Text;

use self::about::MERAK_PROGRAM;
use crate::effects::{Effects, in_snake_case};
use crate::engine::Engine;
use crate::front_end::{FileKind, FrontEnd};
use crate::planning::document_of;
use crate::read::command::{Command, imports};
use crate::read::reading::Reading;
use crate::{Documents, Framework, Freedom, Pasted, Review, program};

pub(crate) struct Merak;

static EFFECTS: Effects = Effects::new(include_str!("effects.tsv"));

impl FrontEnd for Merak {
    fn framework(&self) -> &'static Framework {
        &about::FRAMEWORK
    }

    fn engine(&self) -> &'static dyn Engine {
        &Self
    }

    fn is_started_by(&self, command: &Command<'_>) -> bool {
        imports(command.code, "Merak") || command.has("--train_schedule")
    }

    fn read(&self, reading: &mut Reading<'_>, text: &Text, kind: FileKind) -> Result<bool, Refusal> {
        let (code, is_python) = (text.source.text(), kind == FileKind::Python);
        if kind == FileKind::Other && read::is_log(code) {
            read::read_log(reading, &text.source);
            return Ok(true);
        }
        if is_python && imports(code, "Merak") {
            reading.detect(&about::FRAMEWORK);
        }
        Ok(is_python && reading.keep_python(&about::FRAMEWORK, text))
    }

    fn follow(&self, reading: &mut Reading<'_>) -> Result<(), Refusal> {
        read::follow(reading)
    }
}

impl Engine for Merak {
    fn review(&self, review: &mut Review<'_>) -> Result<(), Refusal> {
        match review.docs.has_native() {
            true => review::review(review),
            false => crate::rules::check_neutral(review),
        }
        // A single ratio gives the last stage none, even where it is also the first.
        if let (Ok(ratio), Some(1_u64)) = (review.job.recompute_ratio.need(), review.job.pp.get())
            && ratio.value.len() == 1
        {
            review.job.recompute_ratio.set(&Ok(ratio.with(vec![0.0])));
        }
        Ok(())
    }

    fn account(&self, review: &mut Review<'_>) {
        for role in [Role::Args, MERAK_PROGRAM] {
            review.account_for(role, &[&EFFECTS, &program::ARGUMENTS], in_snake_case);
        }
    }

    fn spell(&self, review: &Review<'_>, key: Key, value: &Value, all: &[Change]) -> Option<Vec<Edit>> {
        spell::spell(review, key, value, all)
    }

    fn freedom(&self, _review: &Review<'_>) -> Freedom {
        Freedom {
            levers: &[],
            degrees: &[Key::Tp, Key::Pp],
            splits_layers: true,
            zero_stages: &[0, 1],
            ..Freedom::DATA_PARALLEL
        }
    }

    fn blank(&self, _release: Version) -> Vec<Document> {
        let ones = |keys: &[&'static str]| keys.iter().map(|&key| (key, Value::Int(1))).collect::<Vec<_>>();
        let mut args = ones(&["--per_device_train_batch_size", "--gradient_accumulation_steps"]);
        args.push(("--train_schedule", "1f1b".into()));
        vec![document_of(MERAK_PROGRAM, ones(&["pp", "tp", "dp"])), document_of(Role::Args, args)]
    }

    fn paste(&self, docs: &Documents, args: Vec<String>) -> Pasted {
        let entries = ["pp", "tp", "dp", "sp"].into_iter().filter_map(|key| docs.entry(MERAK_PROGRAM, key));
        let degrees: Vec<_> = entries.map(|entry| format!("{}={}", entry.key, entry.value)).collect();
        Pasted { args, config: None, code: Some(format!("Merak.init({})\n", degrees.join(", "))) }
    }
}
