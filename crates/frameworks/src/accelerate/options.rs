//! The launcher's options: the Trainer's FSDP file, over the launcher's command line, over the YAML's nested blocks, over the YAML's top level.

use pipeplan_diagnostics::{Missing, Role, Value};
use pipeplan_job::{Edit, Known, Origin, RawSetting, Setting, Version};

use super::about::{ACCELERATE_YAML, FRAMEWORK, FSDP_JSON};
use super::command::trainers_flag;
use crate::Documents;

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

/// The launcher's option that a key of the Trainer's FSDP file stands for.
pub(super) fn fsdp_option(key: &str) -> String {
    match key.trim_start_matches("fsdp_") {
        "cpu_offload" => "fsdp_offload_params".into(),
        name => format!("fsdp_{name}"),
    }
}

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
    pub(super) docs: &'j Documents,
    /// Where the launcher's command line is. Without a script, the words after `--` are that.
    pub(super) command: Role,
    pub(super) release: Version,
}

impl<'j> Options<'j> {
    pub(super) fn of(docs: &'j Documents) -> Self {
        let is_programs = docs.document(Role::Launcher).is_some() || trainers_flag(docs).is_some();
        Self {
            docs,
            command: if is_programs { Role::Launcher } else { Role::Args },
            release: docs.release_of(&FRAMEWORK).unwrap_or(FRAMEWORK.newest),
        }
    }

    pub(super) fn on_command(self, name: &str) -> Option<RawSetting> {
        self.docs.flag(self.command, name).map(|entry| Setting::given(self.command, entry))
    }

    /// A flag of the training program.
    pub(super) fn of_program(self, name: &str) -> Option<RawSetting> {
        let entry = self.docs.flag(Role::Args, name).filter(|_| self.command != Role::Args);
        entry.map(|entry| Setting::given(Role::Args, entry))
    }

    pub(super) fn in_yaml(self, key: &str) -> Option<RawSetting> {
        let entry = self.docs.entry(ACCELERATE_YAML, key).filter(|entry| entry.value != Value::Null);
        entry.map(|entry| Setting::given(ACCELERATE_YAML, entry))
    }

    /// The launcher pours every block into one set of options, so a key counts in any of them.
    pub(super) fn nested(self, name: &str) -> Option<RawSetting> {
        BLOCKS.iter().find_map(|(block, prefix)| {
            let find = |name: &str| self.in_yaml(&format!("{block}.{name}"));
            let short = name.strip_prefix(prefix)?;
            find(name).or_else(|| find(short))
        })
    }

    pub(super) fn in_fsdp_file(self, name: &str) -> Option<RawSetting> {
        let entry = self.docs.settings(FSDP_JSON).find(|entry| fsdp_option(&entry.key) == name);
        entry.map(|entry| Setting::given(FSDP_JSON, entry))
    }

    /// An option, unless a file that may set it is not here.
    pub(super) fn get(self, name: &str) -> Result<Option<RawSetting>, Missing> {
        let given = self.in_fsdp_file(name).or_else(|| self.on_command(name));
        match given.or_else(|| self.nested(name)).or_else(|| self.in_yaml(name)) {
            Some(Setting { value: Value::Unknown(missing), .. }) => Err(missing),
            None => self.unseen().map_or(Ok(None), Err),
            found => Ok(found),
        }
    }

    fn unseen(self) -> Option<Missing> {
        let yaml = self.docs.document(ACCELERATE_YAML)?;
        let is_lost = yaml.is_unreadable();
        yaml.unseen.clone().or(is_lost.then(Missing::after_error))
    }

    /// Where an option that is left out would go: into its block, or else onto the command.
    pub(super) fn place(self, block: &str, name: &str) -> Origin {
        match (self.docs.document(ACCELERATE_YAML), block) {
            (Some(_), "") => Origin::default_of(ACCELERATE_YAML, name),
            (Some(_), _) => Origin::default_of(ACCELERATE_YAML, format!("{block}.{name}")),
            (None, _) => Origin::default_of(self.command, format!("--{name}")),
        }
    }

    pub(super) fn or(
        self,
        block: &str,
        name: &str,
        default: impl Into<Value>,
    ) -> Result<RawSetting, Missing> {
        Ok(self
            .get(name)?
            .unwrap_or_else(|| Setting { value: default.into(), origin: self.place(block, name) }))
    }

    pub(super) fn edit(self, block: &str, name: &str, value: impl Into<Value>) -> Edit {
        let written = self.get(name).ok().flatten().map(|setting| setting.origin);
        Edit::at(&written.unwrap_or_else(|| self.place(block, name)), value)
    }

    pub(super) fn switch(self, name: &str) -> Option<Setting<bool>> {
        let setting = self.get(name).ok()??;
        Some(setting.with(setting.value.truth()?))
    }

    /// `no`, `fp16`, `bf16` or `fp8`, if any is asked for.
    pub(super) fn mixed_precision(self) -> Result<Option<Setting<String>>, Missing> {
        let old = || {
            self.in_yaml("fp16")
                .filter(|setting| setting.value == Value::Bool(true))
                .map(|setting| setting.with("fp16".into()))
        };
        Ok(self.get("mixed_precision")?.or_else(old).map(|setting| match setting.value {
            Value::Bool(false) => setting.with("no".into()),
            _ => setting.with(setting.value.to_string().to_lowercase()),
        }))
    }

    /// The backend, if the command or a YAML names one.
    pub(super) fn backend(self) -> Result<Option<Backend>, Missing> {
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
        Ok(self.get("distributed_type")?.map(|setting| match setting.value.to_string().as_str() {
            "DEEPSPEED" => Backend::DeepSpeed,
            "FSDP" => Backend::Fsdp,
            "MEGATRON_LM" => Backend::Megatron,
            "NO" | "false" => Backend::Single,
            _ => Backend::Replicated,
        }))
    }
}

/// A value for a key of the DeepSpeed configuration, which may be known only when the job runs.
pub(super) fn or_unknown(known: Known<Value>, key: &str) -> RawSetting {
    known.unwrap_or_else(|missing| Setting::derived(key, Value::Unknown(missing)))
}
