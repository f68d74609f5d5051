//! The names of pipeplan's own settings, for flags, scenarios and fixes.

use pipeplan_diagnostics::Missing;

use crate::Domain;
use crate::choice::Choice;
use crate::settings::with_settings;

/// A group of settings: a table of the scenario file and a heading of `--help`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Table {
    /// The keys before any table.
    Top,
    /// Degrees of parallelism and batch sizes.
    Layout,
    /// The order of actions.
    Schedule,
    /// Stage times.
    Costs,
    /// The model's shape.
    Model,
    /// The hardware.
    Cluster,
    /// Precision, recomputation and sharding.
    Training,
    /// What a real run of the job took.
    Measured,
    /// What `calibrate` has learnt of the cluster. Only a scenario gives these.
    Calibration,
}

impl Table {
    /// The table's name in a scenario; empty for the top.
    pub fn name(self) -> &'static str {
        match self {
            Self::Top => "",
            Self::Layout => "layout",
            Self::Schedule => "schedule",
            Self::Costs => "costs",
            Self::Model => "model",
            Self::Cluster => "cluster",
            Self::Training => "training",
            Self::Measured => "measured",
            Self::Calibration => "calibration",
        }
    }
}

macro_rules! domain {
    (Choice $words:ident) => { Domain::Choice(<crate::choice::$words as Choice>::WORDS) };
    (Choices $words:ident) => { Domain::Choices(<crate::choice::$words as Choice>::WORDS) };
    ($domain:ident $($most:literal)?) => { Domain::$domain$(($most))? };
}

macro_rules! keys {
    ($($table:ident { $($key:ident $name:ident: $domain:ident $(($of:tt))?, $help:literal;)* })*) => {
        /// One of pipeplan's own settings, which every framework's words are translated into.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[non_exhaustive]
        pub enum Key {
            $($(#[doc = $help] $key,)*)*
        }

        impl Key {
            /// Every key, table by table.
            pub const ALL: &'static [Key] = &[$($(Key::$key,)*)*];

            /// The name in snake case, as a Python keyword argument has it.
            pub fn name(self) -> &'static str {
                match self { $($(Key::$key => stringify!($name),)*)* }
            }

            /// The key of this [name](Key::name).
            pub fn named(name: &str) -> Option<Key> {
                match name { $($(stringify!($name) => Some(Key::$key),)*)* _ => None }
            }

            /// The table that it belongs to.
            pub fn table(self) -> Table {
                match self { $($(Key::$key => Table::$table,)*)* }
            }

            /// The values that it takes.
            pub fn domain(self) -> Domain {
                match self { $($(Key::$key => domain!($domain $($of)?),)*)* }
            }

            /// What it means.
            pub fn help(self) -> &'static str {
                match self { $($(Key::$key => $help,)*)* }
            }
        }
    };
}

with_settings!(keys);

impl Key {
    /// The keys that are flags too.
    pub fn flags() -> impl Iterator<Item = Key> {
        Self::ALL.iter().copied().filter(|key| key.table() != Table::Calibration)
    }

    /// The command-line flag.
    pub fn flag(self) -> String {
        format!("--{}", self.name().replace('_', "-"))
    }

    /// Its dotted key in a scenario.
    pub fn scenario_path(self) -> String {
        match self.table() {
            Table::Top => self.scenario_name().to_owned(),
            table => format!("{}.{}", table.name(), self.scenario_name()),
        }
    }

    /// The name inside its scenario table.
    pub fn scenario_name(self) -> &'static str {
        match self {
            Self::Schedule => "name",
            Self::Model => "preset",
            Self::ModelConfig => "config",
            _ if matches!(self.table(), Table::Measured | Table::Calibration) => {
                self.name().split_once('_').map_or("", |(_, name)| name)
            }
            _ => self.name(),
        }
    }

    /// What is missing where it is left out.
    pub fn missing(self) -> Missing {
        let noun = self.help().split([',', ':', ';', '(']).next().unwrap_or_default().trim();
        Missing::new(noun.replacen("The ", "the ", 1).replacen("Whether ", "whether ", 1), self.flag())
    }
}
