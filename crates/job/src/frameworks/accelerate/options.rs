//! The launcher's options: its command line, over the YAML's nested blocks, over the YAML's top level.

use crate::frameworks::deepspeed::config::{Held, lax_bool};
use crate::{Edit, Entry, Framework, Gap, Job, Namespace, Origin, Setting, Value, Version};

/// The YAML's blocks, each with the prefix that the launcher puts before a key that lacks it.
pub(super) const BLOCKS: [(&str, &str); 7] = [
    ("deepspeed_config", ""),
    ("fsdp_config", "fsdp_"),
    ("megatron_lm_config", ""),
    ("parallelism_config", ""),
    ("mpirun_config", ""),
    ("fp8_config", "fp8_"),
    ("dynamo_config", "dynamo_"),
];

/// What the launcher starts.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Backend {
    DeepSpeed,
    Fsdp,
    Megatron,
    /// A copy of the model in each process.
    Replicated,
    Single,
}

#[derive(Clone, Copy)]
pub(super) struct Options<'j> {
    pub(super) job: &'j Job,
    /// Where the launcher's command line is. Without a script, the words after `--` are that.
    pub(super) command: Namespace,
    pub(super) release: Version,
}

/// A command's flag, written with underscores or with dashes.
pub(super) fn flag<'j>(job: &'j Job, namespace: Namespace, name: &str) -> Option<&'j Entry> {
    let find = |name: &str| job.entry(namespace, &format!("--{name}"));
    find(name).or_else(|| find(&name.replace('_', "-")))
}

pub(super) fn held(namespace: Namespace, entry: &Entry) -> Held {
    Setting { value: entry.value.clone(), origin: Origin::given(namespace, entry) }
}

impl<'j> Options<'j> {
    pub(super) fn of(job: &'j Job) -> Self {
        let is_programs = job.document(Namespace::Launcher).is_some() || super::trainer::shows(job).is_some();
        let named = job.target.filter(|target| target.framework == Framework::Accelerate);
        Self {
            job,
            command: if is_programs { Namespace::Launcher } else { Namespace::Args },
            release: named.map_or(Framework::Accelerate.newest(), |target| target.release()),
        }
    }

    pub(super) fn on_command(self, name: &str) -> Option<Held> {
        flag(self.job, self.command, name).map(|entry| held(self.command, entry))
    }

    /// A flag of the training program.
    pub(super) fn of_program(self, name: &str) -> Option<Held> {
        let entry = flag(self.job, Namespace::Args, name).filter(|_| self.command != Namespace::Args);
        entry.map(|entry| held(Namespace::Args, entry))
    }

    pub(super) fn in_yaml(self, key: &str) -> Option<Held> {
        let entry = self.job.entry(Namespace::Yaml, key).filter(|entry| entry.value != Value::Null);
        entry.map(|entry| held(Namespace::Yaml, entry))
    }

    /// The launcher pours every block into one set of options, so a key counts in any of them.
    pub(super) fn nested(self, name: &str) -> Option<Held> {
        BLOCKS.iter().find_map(|(block, prefix)| {
            let find = |name: &str| self.in_yaml(&format!("{block}.{name}"));
            let short = name.strip_prefix(prefix)?;
            find(name).or_else(|| find(short))
        })
    }

    /// An option, unless a file that may set it is not here.
    pub(super) fn get(self, name: &str) -> Result<Option<Held>, Gap> {
        match self.on_command(name).or_else(|| self.nested(name)).or_else(|| self.in_yaml(name)) {
            Some(Setting { value: Value::Unknown(gap), .. }) => Err(gap),
            None => self.unseen().map_or(Ok(None), Err),
            found => Ok(found),
        }
    }

    fn unseen(self) -> Option<Gap> {
        let yaml = self.job.document(Namespace::Yaml)?;
        let is_lost = yaml.flaws.iter().any(|flaw| flaw.kind == crate::FlawKind::Unreadable);
        yaml.unseen.clone().or(is_lost.then(Gap::blocked))
    }

    /// Where an option that is left out would go: into its block, or else onto the command.
    pub(super) fn place(self, block: &str, name: &str) -> Origin {
        match (self.job.document(Namespace::Yaml), block) {
            (Some(_), "") => Origin::default_of(Namespace::Yaml, name),
            (Some(_), _) => Origin::default_of(Namespace::Yaml, format!("{block}.{name}")),
            (None, _) => Origin::default_of(self.command, format!("--{name}")),
        }
    }

    pub(super) fn or(self, block: &str, name: &str, default: impl Into<Value>) -> Result<Held, Gap> {
        Ok(self
            .get(name)?
            .unwrap_or_else(|| Setting { value: default.into(), origin: self.place(block, name) }))
    }

    pub(super) fn edit(self, block: &str, name: &str, value: impl Into<Value>) -> Edit {
        let written = self.get(name).ok().flatten().map(|held| held.origin);
        Edit::at(&written.unwrap_or_else(|| self.place(block, name)), value)
    }

    pub(super) fn switch(self, name: &str) -> Option<Setting<bool>> {
        let held = self.get(name).ok()??;
        Some(held.with(lax_bool(&held.value)?))
    }

    /// `no`, `fp16`, `bf16` or `fp8`, if any is asked for.
    pub(super) fn mixed_precision(self) -> Result<Option<Setting<String>>, Gap> {
        let old = || {
            self.in_yaml("fp16")
                .filter(|held| held.value == Value::Bool(true))
                .map(|held| held.with("fp16".into()))
        };
        Ok(self.get("mixed_precision")?.or_else(old).map(|held| match held.value {
            Value::Bool(false) => held.with("no".into()),
            _ => held.with(held.value.to_string().to_lowercase()),
        }))
    }

    /// The backend, if the command or a YAML names one.
    pub(super) fn backend(self) -> Result<Option<Backend>, Gap> {
        let flags = [
            ("cpu", Backend::Single),
            ("use_deepspeed", Backend::DeepSpeed),
            ("use_fsdp", Backend::Fsdp),
            ("use_megatron_lm", Backend::Megatron),
            ("multi_gpu", Backend::Replicated),
        ];
        if let Some((_, backend)) = flags.into_iter().find(|(name, _)| self.on_command(name).is_some()) {
            return Ok(Some(backend));
        }
        Ok(self.get("distributed_type")?.map(|held| match held.value.to_string().as_str() {
            "DEEPSPEED" => Backend::DeepSpeed,
            "FSDP" => Backend::Fsdp,
            "MEGATRON_LM" => Backend::Megatron,
            "NO" | "false" => Backend::Single,
            _ => Backend::Replicated,
        }))
    }
}
