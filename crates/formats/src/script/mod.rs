//! Launch scripts: the training command that one would run, as documents of the job.

mod command;
mod detect;
mod disk;
mod named;
mod slips;

use std::path::Path;

use pipeplan_job::{Finding, GIVE_FLAGS, Refusal, SCRIPT_CUT, SCRIPT_LAUNCHES, Severity};
use pipeplan_shell::{Evaluation, Launch, Launcher, Script, evaluate};

use self::detect::Trainer;
use self::disk::Disk;
pub(crate) use self::named::{Expanded, Written};
use crate::reading::Reading;
use crate::text::Text;

/// Whether a file is shell, by its name or its first line.
pub(crate) fn is_script(extension: &str, text: &str) -> bool {
    let first = text.lines().next().unwrap_or_default();
    let mut interpreter = first.strip_prefix("#!").unwrap_or_default().split(['/', ' ']);
    matches!(extension, "sh" | "bash" | "zsh" | "slurm" | "sbatch" | "sub" | "pbs" | "lsf")
        || interpreter.any(|word| matches!(word, "sh" | "bash" | "zsh"))
        || first.starts_with("#SBATCH")
}

impl Reading<'_> {
    pub(crate) fn script(&mut self, path: &Path, text: &Text) -> Result<(), Refusal> {
        if self.written.is_some() {
            let refusal = Refusal::new(format!("{} is a second launch script", path.display()));
            return Err(refusal.help("give one script at a time".to_owned()));
        }
        if text.source.text().contains('\r') && !text.source.text().contains('\n') {
            let message =
                format!("{} ends its lines with CR alone, so bash reads it as one line", path.display());
            return Err(Refusal::new(message).help("save it with LF line ends".to_owned()));
        }
        let mut disk = Disk::default();
        let mut script = Script::new(path, disk.add(text.source.clone()));
        script.directory = std::env::current_dir().unwrap_or(script.directory);
        script.environment.clone_from(&self.inputs.env);
        let (arguments, rest) = self.args.split_at(own_arguments(text.source.text(), self.args));
        (script.arguments, self.args) = (arguments.to_vec(), rest);
        let evaluation = evaluate(&script, &mut disk)
            .map_err(|error| Refusal::new(&error.message).at(&disk.span(error.span)))?;
        let launch = self.choose(path, &evaluation, &mut disk)?;
        self.job.findings.extend(slips::line_ends(text));
        self.job.findings.extend(slips::cut_short(launch, &evaluation, &disk));
        self.job.findings.extend(slips::beyond_allocation(launch, &disk));
        self.job.findings.extend(slips::idle_variables(&script, &evaluation, &mut disk));
        self.written = Some(Written::new(path, launch, &evaluation, disk.clone()));
        command::add(self, launch, &disk);
        Ok(())
    }

    /// The launch to judge, whose framework is noted.
    fn choose<'e>(
        &mut self,
        path: &Path,
        evaluation: &'e Evaluation,
        disk: &mut Disk,
    ) -> Result<&'e Launch, Refusal> {
        let mut jobs: Vec<(&Launch, Trainer)> = vec![];
        for launch in &evaluation.launches {
            let is_repeat = jobs.iter().any(|(earlier, _)| earlier.is_like(launch));
            jobs.extend(detect::trainer(launch, disk).filter(|_| !is_repeat).map(|found| (launch, found)));
        }
        let surest = jobs.iter().map(|(_, trainer)| trainer.certainty()).max();
        jobs.retain(|(_, trainer)| Some(trainer.certainty()) == surest);
        // A bare `python` beside a launcher is the script's debugging branch.
        jobs.sort_by_key(|(launch, _)| launch.launcher == Launcher::None);
        let number = self.inputs.launch.unwrap_or(1);
        let Some(&(launch, trainer)) = jobs.get(number.wrapping_sub(1)) else {
            return Err(match jobs.len() {
                0 => no_launch(path, evaluation, disk),
                last => {
                    Refusal::new(format!("--launch {number} is not among the script's jobs, 1 to {last}"))
                }
            });
        };
        let program = disk.span(launch.program.span());
        match trainer {
            Trainer::Known(framework) => self.detect(framework),
            Trainer::Foreign(foreign) => return Err(foreign.refusal(path).at(&program)),
            Trainer::Unrecognised => {}
        }
        if jobs.len() > 1 {
            let message =
                format!("the script can start {} jobs, and this verdict is on job {number}", jobs.len());
            let mut finding = Finding::new(&SCRIPT_LAUNCHES, Severity::Note, message);
            program.map(|span| finding.label(&span, format!("job {number}")));
            launch
                .condition
                .as_ref()
                .map(|unknown| finding.note(format!("whether it starts is not known: {unknown}")));
            finding.note("--launch N picks another");
            self.job.findings.push(finding);
        }
        Ok(launch)
    }

    /// Refuses a script whose program neither it nor another input has tied to a framework.
    pub(crate) fn refuse_unrecognised(&self) -> Result<(), Refusal> {
        let (Some(program), None) = (&self.program, self.job.target) else { return Ok(()) };
        Err(Refusal::new(format!("pipeplan cannot tell which framework `{}` trains with", program.value))
            .at(&program.span)
            .help(
                self.job
                    .findings
                    .iter()
                    .find(|finding| finding.rule == SCRIPT_CUT.id)
                    .map(|cut| cut.message.clone()),
            )
            .help("if pipeplan knows it, name it with --framework".to_owned())
            .help(format!("otherwise leave out the script and {GIVE_FLAGS}")))
    }
}

/// How many of the words after `--` are the script's. Flags are the framework's, unless the script can take them.
fn own_arguments(script: &str, words: &[String]) -> usize {
    let code = script.lines().filter(|line| !line.trim_start().starts_with('#'));
    let takes_all = |line: &str| {
        ["$@", "${@", "$*", "${*"].iter().any(|all| line.contains(all))
            || line.split([' ', '\t', ';']).any(|word| matches!(word, "shift" | "getopts"))
    };
    match code.into_iter().any(takes_all) {
        true => words.len(),
        false => words.iter().take_while(|word| !word.starts_with("--")).count(),
    }
}

fn no_launch(path: &Path, evaluation: &Evaluation, disk: &Disk) -> Refusal {
    let refusal = Refusal::new(format!("pipeplan found no training command in {}", path.display()));
    let refusal = if let Some(error) = evaluation.syntax_errors.first() {
        refusal.at(&disk.span(error.span)).help(format!("text that the script evaluates is {error}"))
    } else if let Some(unread) = evaluation.unread.last() {
        let help = format!("it may be in `{}`, which is not here", unread.as_str());
        let remedy = unread.unknown().and_then(|unknown| unknown.remedy());
        refusal.at(&disk.span(unread.span())).help(help).help(remedy.map(|remedy| format!("give {remedy}")))
    } else if let Some(&guard) = evaluation.failed_guards.first() {
        let help = "the script exits here; give its arguments after `--`, and its variables with --env";
        refusal.at(&disk.span(Some(guard))).help(help.to_owned())
    } else {
        refusal
    };
    refusal.help(format!("without a script, {GIVE_FLAGS}"))
}
