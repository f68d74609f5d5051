//! Applies what the Trainer requires of FSDP and DeepSpeed.

use pipeplan_diagnostics::{Role, Value};
use pipeplan_job::{Lookup, Origin, Setting, Version};

use super::command::trainers_file;
use super::fsdp;
use super::options::{Backend, Options};
use crate::Review;
use crate::documents::Invocation;
use crate::requirements::{Requirements, Settings};

static RULES: Requirements = Requirements::new(include_str!("sharding.tsv"));

pub(super) fn check(review: &mut Review<'_>, options: Options<'_>) {
    review.require(&[&RULES], Version::default(), &options);
}

impl Settings for Options<'_> {
    fn get(&self, name: &str) -> Lookup<Value> {
        let (docs, launches) = (self.docs, |backend| self.backend() == Ok(Some(backend)));
        let figure = |is_on: bool| Some(Setting::derived(name, is_on.into()));
        let found = match (name, name.strip_prefix("launcher.")) {
            ("fsdp", _) => figure(launches(Backend::Fsdp) || fsdp::of_trainer(*self).is_some()),
            ("deepspeed", _) => figure(launches(Backend::DeepSpeed) || trainers_file(docs).is_some()),
            ("unchanged", _) => figure(docs.invocation != Invocation::AsLibrary),
            ("--fsdp", _) => fsdp::of_trainer(*self).map(|found| {
                match found.value.items().iter().find_map(Value::missing) {
                    Some(missing) => found.with(Value::Unknown(missing.clone())),
                    None => found.with(fsdp::words(&found.value).into()),
                }
            }),
            ("--deepspeed", _) => trainers_file(docs)
                .filter(|entry| entry.value.missing().is_none() && !entry.value.is(""))
                .map(|entry| Setting::given(Role::Args, entry)),
            (_, Some(option)) => {
                let launched =
                    || Options::get(*self, option).ok().flatten().filter(|_| launches(Backend::Fsdp));
                self.in_fsdp_file(option).or_else(launched)
            }
            (flag, None) => docs
                .flag(Role::Args, flag.trim_start_matches('-'))
                .map(|entry| Setting::given(Role::Args, entry)),
        };
        match found {
            Some(Setting { value: Value::Unknown(missing), .. }) => Lookup::Unknown(missing),
            Some(found) => {
                Lookup::Found(found.with(found.value.to::<bool>().map_or(found.value.clone(), Value::from)))
            }
            None => Lookup::Absent(Origin::default_of(Role::Args, name)),
        }
    }
}
