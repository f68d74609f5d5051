//! Follows `sbatch` into the script that it submits, and answers what that script asks Slurm.

use crate::launchers::Wrapper;
use crate::limits::Result;
use crate::options::{flags, is_flag};
use crate::shell::Shell;
use crate::syntax::{Command, Form};
use crate::text::Text;

impl Shell<'_> {
    fn submission(&self, script: &Text, options: &[Text]) -> Wrapper {
        let mut wrapper = self.wrapper(&Text::plain("sbatch"), options, &[]);
        for (name, value) in &self.script.environment {
            wrapper.environment.entry(name.clone()).or_insert_with(|| Text::plain(value));
        }
        Wrapper { script: Some(script.clone()), ..wrapper }
    }

    /// Enters the allocation that the outermost script asks for, if it does.
    pub(crate) fn allocate(&mut self, script: &Text, options: &[Text]) {
        if self.script.launchers.is_batch_script(script) {
            self.enter(self.submission(script, options));
        }
    }

    /// Runs `body` as a job of its own.
    pub(crate) fn submit(
        &mut self,
        script: &Text,
        options: &[Text],
        body: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let outer = std::mem::take(&mut self.surroundings);
        let mut job = self.submission(script, options);
        // The job that submits another does not lend it its size.
        job.environment.retain(|name, _| outer.is_empty() || !name.starts_with("SLURM_"));
        self.inside(job, body)?;
        self.surroundings = outer;
        Ok(())
    }

    pub(crate) fn sbatch(&mut self, first: &Text, words: &[Text]) -> Result<()> {
        let is_script =
            |word: &Text| [".sh", ".slurm", ".sbatch", ".sub"].iter().any(|end| word.as_str().ends_with(end));
        let wrap = flags(words).into_iter().rfind(|flag| flag.name.as_str() == "--wrap");
        let text = match wrap.and_then(|flag| flag.values.into_iter().next()) {
            Some(text) => text,
            None => match words
                .iter()
                .position(|word| !is_flag(word.as_str()) && (is_script(word) || self.exists(word)))
            {
                Some(at) => {
                    return self.run_script(&words[at], &words[at + 1..], Some(&words[..at])).map(drop);
                }
                None => self.input(&[])?,
            },
        };
        self.submit(&text, words, |shell| {
            shell.child(first, &[], |shell| shell.run_text(text.clone())).map(drop)
        })
    }

    /// What `scontrol show hostnames $SLURM_JOB_NODELIST | wc -l` prints. The names are unknown, but their number is not.
    pub(crate) fn counted_hosts(&mut self, commands: &[Command]) -> Result<Option<Text>> {
        const LISTS: [&str; 2] = ["SLURM_JOB_NODELIST", "SLURM_NODELIST"];
        let [lister, counter] = commands else { return Ok(None) };
        let is_own = |list: &&str| LISTS.contains(&list.trim_matches(['"', '$', '{', '}']));
        let lists_hosts = matches!(
            &written(lister)[..],
            ["scontrol", "show", "hostname" | "hostnames", lists @ ..] if lists.iter().all(is_own)
        );
        let is_replaced = || LISTS.iter().any(|name| self.state.variables.contains_key(*name));
        if !lists_hosts || !matches!(written(counter)[..], ["wc", "-l" | "-w"]) || is_replaced() {
            return Ok(None);
        }
        Ok(Some(self.value_of("SLURM_JOB_NUM_NODES")?).filter(|nodes| nodes.number::<u64>().is_some()))
    }

    /// Whether a default for this variable would be wrong, because the scheduler sets it.
    pub(crate) fn is_set_by_cluster(&self, name: &str) -> bool {
        (!self.surroundings.is_empty() && name.starts_with("SLURM_")) || name == "RANDOM"
    }
}

/// The words of a simple command without redirections, before they are expanded.
fn written(command: &Command) -> Vec<&str> {
    match &*command.form {
        Form::Simple { words, .. } if command.redirects.is_empty() => {
            words.iter().map(|word| word.text.as_str()).collect()
        }
        _ => vec![],
    }
}
