//! A flag for each of pipeplan's own settings, made from their table.

use clap::{Arg, ArgMatches, Args, Command, FromArgMatches};
use pipeplan_api::{Domain, Key, Table, Value};

/// The settings that were given, as typed. The readers check them, so that flags and scenarios get the same messages.
#[derive(Clone)]
pub(crate) struct Settings(pub(crate) Vec<(Key, Value)>);

fn flag(key: Key) -> Arg {
    let heading = match key.table() {
        Table::Layout => "Layout",
        Table::Schedule => "Schedule",
        Table::Costs => "Costs",
        Table::Model => "Model",
        Table::Cluster => "Cluster",
        Table::Training => "Training",
        Table::Measured => "Measured run",
        _ => "Framework",
    };
    let name = key.name().replace('_', "-");
    let arg =
        Arg::new(key.name()).long(name).help(key.help()).help_heading(heading).overrides_with(key.name());
    match key.domain() {
        Domain::Switch => {
            arg.num_args(0..=1).require_equals(true).default_missing_value("true").value_name("BOOL")
        }
        Domain::Choice(words) => arg.value_name(words.join("|")),
        Domain::Choices(words) => arg.value_name(words.join("|") + ",..."),
        Domain::Name | Domain::Word => arg.value_name("NAME"),
        domain => arg.allow_hyphen_values(true).value_name(if domain.is_list() { "N[,N...]" } else { "N" }),
    }
}

impl Args for Settings {
    fn augment_args(command: Command) -> Command {
        command.args(Key::flags().map(flag))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for Settings {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let given = |key: Key| Some((key, matches.get_one::<String>(key.name())?.as_str().into()));
        Ok(Self(Key::flags().filter_map(given).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        self.0.extend(Self::from_arg_matches(matches)?.0);
        Ok(())
    }
}
