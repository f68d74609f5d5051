//! Prints a report and writes its files.

use std::io::{ErrorKind, IsTerminal, Write};
use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};
use pipeplan_api::{Annotations, Export, OutputFile, Refusal, Report, Verdict, View, refusal_json, sarif};

use crate::editing::Editing;

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    /// For people
    Text,
    /// One document
    Json,
    /// Annotations for a pull request
    Github,
    /// A SARIF 2.1.0 log, for code scanning
    Sarif,
}

#[derive(Args, Clone)]
#[command(next_help_heading = "Output")]
pub(crate) struct Output {
    /// What to print
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
    /// Also write a file, in the format of its extension: .svg .png .pdf .html .trace.json .dot .csv .md .toml .json (repeatable)
    #[arg(short, long = "output", value_name = "FILE")]
    pub(crate) outputs: Vec<PathBuf>,
}

impl Output {
    pub(crate) fn is_json(&self) -> bool {
        matches!(self.format, Format::Json)
    }

    pub(crate) fn is_sarif(&self) -> bool {
        matches!(self.format, Format::Sarif)
    }

    pub(crate) fn printed(&self, report: &dyn Report) -> Result<String, Refusal> {
        match self.format {
            Format::Text => Ok(report.text()),
            Format::Json => report.json(),
            Format::Github => Ok(report.annotations()),
            Format::Sarif => Ok(sarif(&report.annotated())),
        }
    }

    /// A refusal of the job in `file`, for the program that reads the output.
    pub(crate) fn refused(&self, refusal: &Refusal, file: Option<&Path>) -> String {
        match self.format {
            Format::Text => String::new(),
            Format::Json => refusal_json(refusal),
            Format::Github => Annotations::of_refusal(refusal, file).github(),
            Format::Sarif => sarif(&Annotations::of_refusal(refusal, file)),
        }
    }

    /// Tries the files before the work, and makes all of them before it writes any.
    pub(crate) fn deliver(
        &self,
        view: &View,
        inputs: &[PathBuf],
        editing: Option<Editing>,
        work: impl FnOnce() -> Result<Box<dyn Report>, Refusal>,
    ) -> Result<Verdict, Refusal> {
        let files = self.outputs.iter().map(OutputFile::new).collect::<Result<Vec<_>, _>>()?;
        files.iter().try_for_each(|file| file.refuse_if_among(inputs))?;
        let draws = files.iter().any(|file| matches!(file.export(), Export::Picture(_)));
        if let Some(flag) = view.flags().next().filter(|_| !draws) {
            return Err(Refusal::new(format!("{flag} changes a picture, and none is written"))
                .help("add -o timeline.svg, or a .png, .pdf, .html or .trace.json".to_owned()));
        }
        let report = work()?;
        let contents = files.iter().map(|file| report.content(file, view)).collect::<Result<Vec<_>, _>>()?;
        let mut written = write_edits(&*report, editing)?;
        for (file, content) in files.iter().zip(contents) {
            let path = file.path().display();
            written += &match content {
                Some(bytes) => file.write(&bytes).map(|()| format!("wrote {path}\n"))?,
                None if report.valid() => {
                    return Err(Refusal::new(format!("there is no schedule to put in {path}")));
                }
                None => format!("did not write {path}: the job has no schedule that runs\n"),
            };
        }
        print(&self.printed(&*report)?)?;
        complain(&written);
        Ok(report.verdict())
    }
}

/// Writes the edits that the command asks for, if any, and says so.
pub(crate) fn write_edits(report: &dyn Report, editing: Option<Editing>) -> Result<String, Refusal> {
    let Some(editing) = editing else { return Ok(String::new()) };
    let patch = editing.patch(report)?;
    patch.write()?;
    Ok(patch.files.iter().map(|file| format!("wrote {}\n", file.name.escape_debug())).collect())
}

/// Prints a patch byte for byte, unless a terminal shows it, which a user's file must not steer.
pub(crate) fn print_patch(diff: &str) -> Result<(), Refusal> {
    let mut stdout = std::io::stdout().lock();
    if stdout.is_terminal() {
        return print(&diff.replace(|c: char| c.is_control() && !"\t\n".contains(c), ""));
    }
    printing(stdout.write_all(diff.as_bytes()).and_then(|()| stdout.flush()))
}

/// Prints to standard output, in colour where that is wanted. A closed pipe is no error.
pub(crate) fn print(text: &str) -> Result<(), Refusal> {
    let mut stdout = anstream::stdout().lock();
    printing(stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()))
}

fn printing(outcome: std::io::Result<()>) -> Result<(), Refusal> {
    match outcome {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(Refusal::new(format!("cannot print: {error}")))
        }
        _ => Ok(()),
    }
}

/// Prints to standard error, which has nowhere to report its own failure.
pub(crate) fn complain(text: &str) {
    let _ = anstream::stderr().write_all(text.as_bytes());
}
