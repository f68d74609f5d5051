//! Answers the page's requests. `app/engine/protocol.ts` describes them.

use std::any::Any;

use anstream::adapter::strip_str;
use pipeplan_api::{
    Check, Comparison, Export, Files, Optimization, Options, Refusal, Report, Simulation, refusal_answer,
};
use pipeplan_cli::Request;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::{changes, line};

#[derive(Deserialize)]
#[serde(tag = "ask", rename_all = "lowercase")]
enum Ask {
    Verbs,
    Split {
        line: String,
    },
    Print {
        words: Vec<String>,
    },
    /// Each file comes with its length.
    Run {
        words: Vec<String>,
        files: Vec<(String, usize)>,
    },
    Text,
    File {
        words: Vec<String>,
    },
}

pub(crate) enum Reply {
    Json(Value),
    Bytes(Vec<u8>),
}

pub(crate) struct Engine {
    options: Options,
    /// The last run's result, from which files are made without running it again.
    report: Option<Box<dyn Report>>,
}

impl Engine {
    pub(crate) fn new(options: Options) -> Self {
        Self { options, report: None }
    }

    pub(crate) fn serve(&mut self, ask: &[u8], bytes: &[u8]) -> Reply {
        let ask = serde_json::from_slice(ask).map_err(|error| Refusal::new(error.to_string()));
        let reply = ask.and_then(|ask| self.reply(ask, bytes));
        reply.unwrap_or_else(|refusal| Reply::Json(json!({ "refusal": refusal_answer(&refusal) })))
    }

    fn reply(&mut self, ask: Ask, bytes: &[u8]) -> Result<Reply, Refusal> {
        let value = match ask {
            Ask::Verbs => line::verbs(),
            Ask::Split { line } => {
                let words = line::words(&line).ok_or_else(|| Refusal::new("a quote is not closed"))?;
                match line::split(&words) {
                    Some(command) => command,
                    None => json!({ "printed": self.print(&words)? }),
                }
            }
            Ask::Print { words } => self.print(&words)?.into(),
            Ask::Run { words, files } => self.run(&words, storage(&files, bytes))?,
            Ask::Text => strip_str(&self.held()?.text()).to_string().into(),
            Ask::File { words } => return self.file(&parse(&words)?).map(Reply::Bytes),
        };
        Ok(Reply::Json(json!({ "value": value })))
    }

    fn print(&self, words: &[String]) -> Result<String, Refusal> {
        let request = match Request::parse(words) {
            Err(help) if !help.use_stderr() => return Ok(help.to_string()),
            parsed => parsed.map_err(misspelt)?,
        };
        let report = request.report(Files::in_memory(), self.options.clone())?;
        Ok(strip_str(&request.printed(&*report)?).to_string())
    }

    fn run(&mut self, words: &[String], storage: Files) -> Result<Value, Refusal> {
        self.report = None;
        let report = &**self.report.insert(parse(words)?.report(storage, self.options.clone())?);
        let layout = json!(check_of(report).map(|check| &check.layout));
        let counts = layout.as_object().into_iter().flatten().filter(|(_, value)| value.is_number());
        let layout: Map<_, _> = counts.map(|(key, count)| (key.replace('_', "-"), count.clone())).collect();
        Ok(json!({
            "answer": report.answer(),
            "layout": layout,
            "fixes": changes::of_fixes(report),
            "plans": changes::of_plans(report),
        }))
    }

    /// What the request's `-o` writes; nothing, if the job's errors leave nothing to put in it.
    fn file(&self, request: &Request) -> Result<Vec<u8>, Refusal> {
        let path = request.outputs().first().ok_or_else(|| Refusal::new("no file is named"))?;
        Ok(self.held()?.file(Export::of_path(path)?, &request.view())?.unwrap_or_default())
    }

    fn held(&self) -> Result<&dyn Report, Refusal> {
        self.report.as_deref().ok_or_else(|| Refusal::new("there is no result"))
    }
}

/// The verdict on the job, or on the fastest row of a comparison.
fn check_of(report: &dyn Any) -> Option<&Check> {
    let optimized = report.downcast_ref::<Optimization>().map(|result| &result.simulation);
    let compared =
        || report.downcast_ref::<Comparison>().filter(|all| all.points.len() == 1)?.results.first();
    let simulation = report.downcast_ref::<Simulation>().or(optimized).or_else(compared);
    report.downcast_ref().or(simulation.map(|simulation| &simulation.check))
}

fn storage(files: &[(String, usize)], mut bytes: &[u8]) -> Files {
    let add = |storage: Files, (name, length): &(String, usize)| {
        storage.with(name, bytes.split_off(..*length).unwrap_or_default())
    };
    files.iter().fold(Files::in_memory(), add)
}

fn parse(words: &[String]) -> Result<Request, Refusal> {
    Request::parse(words).map_err(misspelt)
}

/// The parser's own message, with its tips and without its usage.
fn misspelt(error: clap::Error) -> Refusal {
    let text = error.to_string();
    let message = text.split("\nUsage:").next().and_then(|text| text.split("\nFor more information").next());
    Refusal::new(
        message
            .unwrap_or_default()
            .trim_start_matches("error: ")
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" "),
    )
}
