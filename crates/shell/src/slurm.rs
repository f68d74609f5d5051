//! Follows `sbatch` into the script that it submits.

use crate::launchers::Wrapper;
use crate::limits::Result;
use crate::options::{flags, is_flag};
use crate::shell::Shell;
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

    /// Whether a default for this variable would be wrong, because the scheduler sets it.
    pub(crate) fn is_set_by_cluster(&self, name: &str) -> bool {
        (!self.surroundings.is_empty() && name.starts_with("SLURM_")) || name == "RANDOM"
    }
}
