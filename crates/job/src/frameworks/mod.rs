//! The frameworks that pipeplan knows. Each is one [`Dialect`].

pub(crate) mod accelerate;
pub(crate) mod deepspeed;
pub(crate) mod fairseq;
pub(crate) mod megatron;
pub(crate) mod merak;
pub(crate) mod pytorch;
pub(crate) mod torchtitan;

use std::fmt;

use crate::effects::as_written;
use crate::rules::limit::{Limit, Size};
use crate::words::{did_you_mean, list};
use crate::{Change, Edit, Job, Key, Namespace, Refusal, Review, Rule, Value, Version};

/// A training framework.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Framework {
    /// Merak.
    Merak,
    /// Megatron-LM and its DeepSpeed forks.
    Megatron,
    /// DeepSpeed.
    DeepSpeed,
    /// Hugging Face Accelerate, and the Trainer over it.
    Accelerate,
    /// fairseq, over fairscale's Pipe.
    Fairseq,
    /// `torch.distributed.pipelining`.
    PyTorch,
    /// torchtitan.
    Torchtitan,
}

impl Framework {
    /// Every framework.
    pub const ALL: &[Self] = &[
        Self::Merak,
        Self::Megatron,
        Self::DeepSpeed,
        Self::Accelerate,
        Self::Fairseq,
        Self::PyTorch,
        Self::Torchtitan,
    ];

    pub(crate) fn dialect(self) -> &'static dyn Dialect {
        match self {
            Self::Merak => &merak::Merak,
            Self::Megatron => &megatron::Megatron,
            Self::DeepSpeed => &deepspeed::DeepSpeed,
            Self::Accelerate => &accelerate::Accelerate,
            Self::Fairseq => &fairseq::Fairseq,
            Self::PyTorch => &pytorch::PyTorch,
            Self::Torchtitan => &torchtitan::Torchtitan,
        }
    }

    /// The name that `--framework` takes.
    pub fn name(self) -> String {
        self.to_string().to_lowercase()
    }

    /// The newest release whose rules are known.
    pub fn newest(self) -> Version {
        self.dialect().newest()
    }

    /// The schedules that it has in any release.
    pub fn schedules(self) -> &'static [Offer] {
        self.dialect().schedules()
    }

    /// What it demands of one of its schedules, in short.
    pub fn limits(self, schedule: &str) -> impl Iterator<Item = String> {
        self.dialect()
            .limits()
            .iter()
            .filter(move |limit| limit.schedules.contains(&schedule))
            .map(Limit::in_short)
    }

    /// Its own rules, with the limits on its schedules.
    pub fn rules(self) -> Vec<&'static Rule> {
        let mut rules = self.dialect().rules();
        rules.extend(self.dialect().limits().iter().map(|limit| limit.rule));
        rules
    }
}

impl fmt::Display for Framework {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.dialect().title())
    }
}

/// A framework, and the release that the user named.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Target {
    /// The framework.
    pub framework: Framework,
    /// The release, if one was named.
    pub version: Option<Version>,
}

impl Target {
    /// Reads `NAME` or `NAME@VERSION`.
    pub fn parse(text: &str) -> Result<Self, Refusal> {
        let (name, version) =
            text.split_once('@').map_or((text, None), |(name, version)| (name, Some(version)));
        let names: Vec<String> = Framework::ALL.iter().map(|framework| framework.name()).collect();
        let lower = name.to_lowercase();
        let wanted = match lower.as_str() {
            "megatron-lm" | "megatron-core" | "megatron-deepspeed" => "megatron",
            "torch" => "pytorch",
            other => other,
        };
        let Some(&framework) = Framework::ALL.iter().find(|framework| framework.name() == wanted) else {
            return Err(Refusal::new(format!("pipeplan does not know the framework `{name}`"))
                .help(did_you_mean(name, names.iter().map(String::as_str)))
                .help(format!("it knows {}", list(&names, "and")))
                .help(format!("for another, leave out --framework and {}", crate::GIVE_FLAGS)));
        };
        let parse = |text: &str| {
            framework.dialect().parse_release(text).ok_or_else(|| {
                Refusal::new(format!("`{text}` is not a release number of {framework}")).help(format!(
                    "the newest known is {}@{}",
                    framework.name(),
                    framework.newest()
                ))
            })
        };
        Ok(Self { framework, version: version.map(parse).transpose()? })
    }

    /// The release whose rules apply.
    pub fn release(self) -> Version {
        self.version.unwrap_or_else(|| self.framework.newest())
    }
}

impl From<Framework> for Target {
    fn from(framework: Framework) -> Self {
        Self { framework, version: None }
    }
}

/// A schedule that a framework has.
#[derive(Debug)]
#[non_exhaustive]
pub struct Offer {
    /// pipeplan's name.
    pub ours: &'static str,
    /// The framework's name.
    pub theirs: &'static str,
    /// The first release that has it.
    pub since: Version,
}

impl Offer {
    pub(crate) const fn new(ours: &'static str, theirs: &'static str) -> Self {
        Self { ours, theirs, since: Version(0, 0, 0) }
    }

    pub(crate) const fn added_in(self, since: Version) -> Self {
        Self { since, ..self }
    }
}

/// What is particular to one framework.
pub(crate) trait Dialect: Sync {
    /// The name as its makers write it.
    fn title(&self) -> &'static str;

    fn newest(&self) -> Version;

    fn parse_release(&self, text: &str) -> Option<Version> {
        Version::parse(text)
    }

    /// The release that a job's keys point to, where the user names none.
    fn infer_release(&self, _job: &Job) -> Option<Version> {
        None
    }

    /// Its schedules, the default first.
    fn schedules(&self) -> &'static [Offer];

    fn limits(&self) -> &'static [Limit] {
        &[]
    }

    /// The group size of its interleaved schedules, where the user sets none.
    fn group_size(&self, size: Size) -> u64 {
        size.pp
    }

    fn takes_group_size(&self, _release: Version) -> bool {
        false
    }

    /// The schedule that it runs in place of `ours` when there is one chunk.
    fn unchunked(&self, _ours: &str) -> Option<&'static str> {
        None
    }

    /// The fork whose rules apply in place of a release's, as `NAME@VERSION`.
    fn variant(&self, _review: &Review<'_>) -> Option<String> {
        None
    }

    /// Its own rules, for `explain`.
    fn rules(&self) -> Vec<&'static Rule> {
        vec![]
    }

    /// Applies its rules to its documents and fills `review.facts`. The schedule's limits are checked afterwards.
    /// A job may have none of its documents: then pipeplan's flags are all that is known.
    fn review(&self, review: &mut Review<'_>) -> Result<(), Refusal> {
        crate::rules::check_neutral(review);
        Ok(())
    }

    /// Lists those of its settings that a prediction leaves out, once the facts are filled.
    fn account(&self, review: &mut Review<'_>) {
        review.account_for(Namespace::Args, &[], as_written);
    }

    /// The edits that give a neutral setting a new value, as one of `all` the changes of a fix.
    /// With none, the key that the value came from is set, and a derived value is left to follow.
    fn spell(&self, _review: &Review<'_>, _key: Key, _value: &Value, _all: &[Change]) -> Option<Vec<Edit>> {
        None
    }

    fn schedule_spelling(&self, ours: &str) -> Option<&'static str> {
        self.schedules().iter().find(|offer| offer.ours == ours).map(|offer| offer.theirs)
    }
}
