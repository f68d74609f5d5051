//! Redirections. Standard input and output are followed; what passes through another descriptor is unknown.

use std::rc::Rc;

use crate::flow::Flow;
use crate::limits::Result;
use crate::pieces::Quoting;
use crate::shell::Shell;
use crate::status::Status;
use crate::syntax::{Redirect, Target};
use crate::text::Text;

#[derive(Default)]
enum Output {
    #[default]
    Unchanged,
    /// Another descriptor, such as standard error.
    Aside,
    /// With the text that is kept in front, and what stands for the file until the command ends.
    File { path: Text, kept: Text, pending: Option<Rc<Text>> },
}

#[derive(Default)]
struct Streams {
    input: Option<Text>,
    output: Output,
    /// Another descriptor leads to the output that the command had at first, or to its own.
    joins_outer: bool,
    joins_own: bool,
}

impl Shell<'_> {
    pub(crate) fn redirected(
        &mut self,
        redirects: &[Redirect],
        body: &mut dyn FnMut(&mut Self) -> Result<Flow>,
    ) -> Result<Flow> {
        let mut streams = self.open_all(redirects)?;
        if self.fault.is_some() {
            return Ok(Flow::Next);
        }
        let (side_writes, mark) = (self.counts.side_writes, self.jumps.len());
        let outer = streams.input.take().map(|input| self.state.input.replace(Rc::new(input)));
        let (flow, printed) = match streams.output {
            Output::Unchanged => (body(self)?, Text::default()),
            _ => self.capture(&mut *body)?,
        };
        if let Some(outer) = outer {
            self.jumps.iter_mut().skip(mark).for_each(|jump| jump.state.input.clone_from(&outer));
            self.state.input = outer;
        }
        self.close(*streams, printed, self.counts.side_writes > side_writes)?;
        Ok(flow)
    }

    fn close(&mut self, streams: Streams, mut printed: Text, wrote_aside: bool) -> Result<()> {
        let aside = Text::hole(self.unsupported("2>&1"));
        if wrote_aside && streams.joins_outer {
            self.print(&aside)?;
        }
        if wrote_aside && streams.joins_own {
            printed = aside;
        }
        match streams.output {
            Output::Unchanged => {}
            Output::Aside => self.counts.side_writes += usize::from(!printed.is_empty()),
            Output::File { path, mut kept, pending } => {
                let is_device = path.as_str().starts_with("/dev/");
                if !is_device
                    && self.state.status.succeeded().is(true)
                    && !self.is_directory(&path.clone().followed_by("/.."))
                {
                    self.state.status = Status::Unknown(self.missing(&path));
                }
                let now = self.written(&path);
                if now.zip(pending.as_ref()).is_some_and(|(now, pending)| Rc::ptr_eq(now, pending)) {
                    self.budget.append(&mut kept, &printed)?;
                    self.write(&path, kept, false)?;
                } else {
                    self.spoil(&path, self.unsupported("two writes to one file at once"))?;
                }
            }
        }
        Ok(())
    }

    /// `exec` without a command.
    pub(crate) fn redirect_for_good(&mut self, redirects: &[Redirect]) -> Result<Flow> {
        let streams = self.open_all(redirects)?;
        if streams.joins_outer || !matches!(streams.output, Output::Unchanged) {
            self.print(&Text::hole(self.unsupported("exec")))?;
        }
        self.state.input = streams.input.map(Rc::new).or(self.state.input.take());
        self.state.status = Status::default();
        Ok(Flow::Next)
    }

    fn open_all(&mut self, redirects: &[Redirect]) -> Result<Box<Streams>> {
        let (mut streams, status) = (Box::default(), self.state.status.clone());
        for redirect in redirects {
            self.open(redirect, &mut streams)?;
        }
        self.state.status = status;
        Ok(streams)
    }

    fn open(&mut self, Redirect { descriptor, target }: &Redirect, streams: &mut Streams) -> Result<()> {
        let input = match target {
            Target::Heredoc { body, expands } => {
                let body = body.get().cloned().unwrap_or_default();
                if *expands { self.expand_quoted(&body, Quoting::Heredoc)? } else { body }
            }
            Target::HereString(word) => self.expand_text(word)?.followed_by("\n"),
            Target::Read(word) => {
                let path = self.expand_text(word)?;
                self.content(&path)?
            }
            Target::ReadWrite(word) => {
                let (path, cause) = (self.expand_text(word)?, self.unsupported("<>"));
                self.spoil(&path, cause.clone())?;
                Text::hole(cause)
            }
            Target::Duplicate(word) if *descriptor == Some(0) => {
                Text::hole(self.unsupported(&format!("<&{}", word.as_str())))
            }
            Target::Duplicate(word) => {
                let word = self.expand_text(word)?;
                let is_descriptor = word.as_str() == "-" || word.number::<u32>().is_some() || word.is_hole();
                if is_descriptor {
                    let path = Text::plain(format!("/dev/fd/{}", word.as_str()));
                    return self.open_output(*descriptor, path, false, streams);
                }
                streams.joins_own = true;
                return self.open_output(*descriptor, word, false, streams);
            }
            Target::Write { path, append } => {
                let path = self.expand_text(path)?;
                return self.open_output(*descriptor, path, *append, streams);
            }
        };
        if *descriptor == Some(0) {
            streams.input = Some(input);
        }
        Ok(())
    }

    fn open_output(
        &mut self,
        descriptor: Option<u32>,
        path: Text,
        append: bool,
        streams: &mut Streams,
    ) -> Result<()> {
        self.evaluation.touched.insert(path.as_str().to_owned());
        let cause = || self.unsupported(&format!("> {}", path.as_str()));
        match (descriptor == Some(1), path.as_str()) {
            (true, "/dev/stdout" | "/dev/fd/1") => {}
            (false, "/dev/stdout" | "/dev/fd/1") => match streams.output {
                Output::Unchanged => streams.joins_outer = true,
                _ => streams.joins_own = true,
            },
            (true, device) if device == "/dev/stderr" || device.starts_with("/dev/fd/") => {
                streams.output = Output::Aside
            }
            (false, _) => self.spoil(&path, cause())?,
            (true, _) => {
                let cause = cause();
                let is_protected = !append && !self.option("noclobber").is(false) && self.exists(&path);
                let kept = if append { self.read(&path)?.unwrap_or_default() } else { Text::default() };
                let kept = if is_protected { Text::hole(cause.clone()) } else { kept };
                self.spoil(&path, cause)?;
                streams.output = Output::File { pending: self.written(&path).cloned(), path, kept };
            }
        }
        Ok(())
    }
}
