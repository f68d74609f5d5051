//! Prints a report and writes its files.

use std::io::{ErrorKind, Write};
use std::path::PathBuf;

use clap::{Args, ValueEnum};
use pipeplan_api::{Export, OutputFile, Refusal, Report, Verdict, View, refusal_json};

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    /// For people
    Text,
    /// One document
    Json,
    /// Annotations for a pull request
    Github,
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

    pub(crate) fn printed(&self, report: &dyn Report) -> Result<String, Refusal> {
        match self.format {
            Format::Text => Ok(report.text()),
            Format::Json => report.json(),
            Format::Github => Ok(report.annotations()),
        }
    }

    /// Tries the files before the work, and makes all of them before it writes any.
    pub(crate) fn deliver(
        &self,
        view: &View,
        inputs: &[PathBuf],
        work: impl FnOnce() -> Result<Box<dyn Report>, Refusal>,
    ) -> Result<Verdict, Refusal> {
        let files = self.outputs.iter().map(OutputFile::new).collect::<Result<Vec<_>, _>>()?;
        files.iter().try_for_each(|file| file.refuse_if_among(inputs))?;
        let draws = files.iter().any(|file| matches!(file.export(), Export::Picture(_)));
        if let Some(flag) = view.flags().next().filter(|_| !draws) {
            return Err(Refusal::new(format!("{flag} changes a picture, and none is written"))
                .help("add -o timeline.svg, or a .png, .pdf, .html or .trace.json".to_owned()));
        }
        let report = work().inspect_err(|refusal| {
            if self.is_json() {
                // The refusal itself still reaches standard error.
                let _ = print(&refusal_json(refusal));
            }
        })?;
        let contents = files.iter().map(|file| report.content(file, view)).collect::<Result<Vec<_>, _>>()?;
        let mut written = String::new();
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

/// Prints to standard output, in colour where that is wanted. A closed pipe is no error.
pub(crate) fn print(text: &str) -> Result<(), Refusal> {
    let mut stdout = anstream::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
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
