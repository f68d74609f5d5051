//! Launch scripts: the training command that one would run, as documents of the job.

mod command;
mod detect;
mod mistakes;

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use pipeplan_diagnostics::{GIVE_FLAGS, Refusal, Source};
use pipeplan_job::Finding;
use pipeplan_shell::{Evaluation, Flag, Launch, Script, evaluate, flags};
use pipeplan_syntax::script_words::missing;
use pipeplan_syntax::{ScriptFiles, Text};

use self::detect::Trainer;
use super::written::Written;
use crate::launchers::{self, Start};
use crate::read::reading::Reading;

/// Whether a file is shell, by its name or its first line.
pub(crate) fn is_script(extension: &str, text: &str) -> bool {
    let first = text.lines().next().unwrap_or_default();
    let mut interpreter = first.strip_prefix("#!").unwrap_or_default().split(['/', ' ']);
    matches!(extension, "sh" | "bash" | "zsh" | "slurm" | "sbatch" | "sub" | "pbs" | "lsf")
        || interpreter.any(|word| matches!(word, "sh" | "bash" | "zsh"))
        || first.starts_with("#SBATCH")
}

/// A script that has been followed to its end.
pub(crate) struct Evaluated {
    evaluation: Evaluation,
    files: ScriptFiles,
    /// The launches that train, by index, without repeats.
    jobs: Vec<(usize, Trainer)>,
    idle_variables: Vec<Finding>,
}

impl Evaluated {
    fn of(reading: &Reading<'_>, path: &Path, text: &Text, arguments: &[String]) -> Result<Self, Refusal> {
        let mut files = ScriptFiles::new(reading.files);
        let mut script = Script::new(path, files.add(text.source.clone()));
        script.directory = reading.files.working_directory();
        script.launchers = &crate::registry::LAUNCHERS;
        script.environment.clone_from(&reading.inputs.env);
        script.arguments = arguments.to_vec();
        let evaluation = evaluate(&script, &mut files)
            .map_err(|error| Refusal::new(&error.message).at(&files.span(error.span)))?;
        let (launches, mut jobs) = (&evaluation.launches, Vec::<(usize, Trainer)>::new());
        let outcomes: Vec<_> =
            launches.iter().map(|launch| Start::read(launch, &mut files).outcome()).collect();
        for (index, launch) in launches.iter().enumerate() {
            let is_repeat = jobs.iter().any(|&(earlier, _)| {
                outcomes[earlier] == outcomes[index] && launches[earlier].is_like(launch)
            });
            jobs.extend(
                detect::trainer(launch, &mut files).filter(|_| !is_repeat).map(|found| (index, found)),
            );
        }
        let surest = jobs.iter().map(|(_, trainer)| trainer.certainty()).max();
        jobs.retain(|(_, trainer)| Some(trainer.certainty()) == surest);
        // A bare `python` beside a launcher is the script's debugging branch.
        jobs.sort_by_key(|&(index, _)| !launchers::has_launcher(&launches[index]));
        let idle_variables = mistakes::idle_variables(&script, &evaluation, &mut files);
        Ok(Self { evaluation, files, jobs, idle_variables })
    }

    pub(crate) fn sources(&self) -> &[Arc<Source>] {
        self.files.sources()
    }

    pub(crate) fn work(&self) -> usize {
        self.evaluation.work
    }

    pub(crate) fn run(&self, job: usize) -> Option<ScriptRun> {
        let command = |launch: &Launch| {
            let options = launch.wrappers.iter().map(|wrapper| wrapper.options.as_slice());
            let all =
                options.chain([std::slice::from_ref(&launch.program), &launch.arguments]).flat_map(flags);
            let words = |flag: &Flag| {
                [&flag.name]
                    .into_iter()
                    .chain(&flag.values)
                    .map(|word| word.as_str())
                    .collect::<Vec<_>>()
                    .join(" ")
            };
            all.map(|flag| words(&flag)).collect()
        };
        Some(ScriptRun {
            commands: self.evaluation.launches.iter().map(command).collect(),
            own: self.jobs.get(job.checked_sub(1)?)?.0,
            touched: self.evaluation.touched.clone(),
            sources: self.sources().to_vec(),
        })
    }
}

/// What a script does around one of its jobs, which an edit for that job must leave as it is.
#[derive(Debug)]
pub struct ScriptRun {
    /// Every program that it starts, as its flags with their values.
    pub commands: Vec<BTreeSet<String>>,
    /// Which of them the job is.
    pub own: usize,
    /// The paths that it writes or removes.
    pub touched: BTreeSet<String>,
    /// The script, and the files that it reads.
    pub sources: Vec<Arc<Source>>,
}

pub(crate) fn read(
    reading: &mut Reading<'_>,
    path: &Path,
    text: &Text,
    evaluated: &OnceCell<Evaluated>,
) -> Result<(), Refusal> {
    if reading.written.is_some() {
        let refusal = Refusal::new(format!("{} is a second launch script", path.display()));
        return Err(refusal.help("give one script at a time".to_owned()));
    }
    if text.source.text().contains('\r') && !text.source.text().contains('\n') {
        let message =
            format!("{} ends its lines with CR alone, so bash reads it as one line", path.display());
        return Err(Refusal::new(message).help("save it with LF line ends".to_owned()));
    }
    let (arguments, rest) = reading.args.split_at(own_arguments(text.source.text(), reading.args));
    reading.args = rest;
    let Evaluated { evaluation, files, jobs, idle_variables } = match evaluated.get() {
        Some(evaluated) => evaluated,
        None => {
            let fresh = Evaluated::of(reading, path, text, arguments)?;
            evaluated.get_or_init(|| fresh)
        }
    };
    let launch = choose(reading, path, evaluation, jobs, files)?;
    reading.docs.findings.extend(mistakes::line_ends(text));
    reading.docs.findings.extend(mistakes::cut_short(launch, evaluation, files));
    reading.docs.findings.extend(idle_variables.iter().cloned());
    reading.written = Some(Written::new(path, launch, evaluation, files.clone()));
    command::add(reading, launch, evaluation, files);
    Ok(())
}

/// The launch to judge, whose framework is noted.
fn choose<'e>(
    reading: &mut Reading<'_>,
    path: &Path,
    evaluation: &'e Evaluation,
    jobs: &[(usize, Trainer)],
    files: &ScriptFiles,
) -> Result<&'e Launch, Refusal> {
    let number = reading.launch.unwrap_or(1);
    let Some(&(index, trainer)) = jobs.get(number.wrapping_sub(1)) else {
        return Err(match jobs.len() {
            0 => no_launch(path, evaluation, files),
            last => Refusal::new(format!("--launch {number} is not among the script's jobs, 1 to {last}")),
        });
    };
    let launch = &evaluation.launches[index];
    let program = files.span(launch.program.span());
    match trainer {
        Trainer::Known(framework) => reading.detect(framework),
        Trainer::Foreign(foreign) => return Err(foreign.refusal(path).at(&program)),
        Trainer::Unrecognised => {}
    }
    let condition = launch.condition.as_ref().map(|unknown| missing("whether the job starts", unknown));
    reading.docs.launch = Some(crate::documents::Launch::new(number, jobs.len(), program, condition));
    Ok(launch)
}

/// Refuses a script whose program neither it nor another input has tied to a framework.
pub(crate) fn refuse_unrecognised(reading: &Reading<'_>) -> Result<(), Refusal> {
    let (Some(program), None) = (&reading.program, reading.docs.target) else { return Ok(()) };
    // A launcher that fails does so whatever it starts.
    if reading.inputs.is_reread || reading.docs.launcher_findings().iter().any(Finding::is_error) {
        return Ok(());
    }
    Err(Refusal::new(format!("pipeplan cannot tell which framework `{}` trains with", program.value))
        .at(&program.span)
        .for_no_job(!reading.start.as_ref().is_some_and(Start::has_launcher))
        .help(
            reading
                .docs
                .findings
                .iter()
                .find(|finding| finding.is_error())
                .map(|cause| cause.message.clone()),
        )
        .help("if pipeplan knows it, name it with --framework".to_owned())
        .help(format!("otherwise leave out the script and {GIVE_FLAGS}")))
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

fn no_launch(path: &Path, evaluation: &Evaluation, files: &ScriptFiles) -> Refusal {
    let refusal = Refusal::new(format!("pipeplan found no training command in {}", path.display()));
    // A script that is not followed to its end may still launch a job.
    let is_followed = evaluation.syntax_errors.is_empty()
        && evaluation.failed_guards.is_empty()
        && evaluation.unread.is_empty();
    let names_launcher = || files.sources().iter().any(|source| launchers::is_named_in(source.text()));
    let refusal = refusal.for_no_job(is_followed || !names_launcher());
    let refusal = if let Some(error) = evaluation.syntax_errors.first() {
        refusal.at(&files.span(error.span)).help(format!("text that the script evaluates is {error}"))
    } else if let Some(unread) = evaluation.unread.last() {
        let help = format!("it may be in `{}`, which is not here", unread.as_str());
        let remedy = unread.unknown().and_then(|unknown| unknown.remedy());
        refusal.at(&files.span(unread.span())).help(help).help(remedy.map(|remedy| format!("give {remedy}")))
    } else if let Some(&guard) = evaluation.failed_guards.first() {
        let help =
            "the script exits here; if it lacks arguments or variables, give them after `--` and with --env";
        refusal.at(&files.span(Some(guard))).help(help.to_owned())
    } else {
        refusal
    };
    refusal.help(format!("without a script, {GIVE_FLAGS}"))
}
