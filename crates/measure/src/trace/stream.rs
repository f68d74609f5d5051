//! Streams the events of a trace file, holding one at a time.

use std::cell::Cell;
use std::fmt;
use std::io::{self, BufReader, Read};
use std::path::Path;

use pipeplan_diagnostics::Refusal;
use pipeplan_syntax::{Files, stream};
use serde::Deserialize;
use serde::de::{self, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};

use super::event::{Event, Header};
use crate::files::unreadable;

/// The most text between two events. It bounds what the JSON parser can be made to hold.
const MAX_EVENT_BYTES: usize = 64 << 20;

/// Shows `visit` every event of a file. An error from `visit` ends the reading.
pub(super) fn scan(
    files: &Files,
    path: &Path,
    visit: impl FnMut(&Event) -> Result<(), String>,
) -> Result<Header, Refusal> {
    let since_event = Cell::new(0);
    let text = stream(files, path).map_err(|error| unreadable(path, error))?;
    let mut json =
        serde_json::Deserializer::from_reader(BufReader::new(Metered { text, since_event: &since_event }));
    let mut trace =
        Trace { events: Events { visit, since_event: &since_event, in_event: false }, is_bare: false };
    match json.deserialize_any(&mut trace).and_then(|header| json.end().map(|()| header)) {
        // Chrome's format lets a bare array stay open, so that a job can append to it.
        Err(error) if error.is_eof() && trace.is_bare && !trace.events.in_event => Ok(Header::default()),
        header => header.map_err(|error| refuse(path, &error)),
    }
}

fn refuse(path: &Path, error: &serde_json::Error) -> Refusal {
    let path = path.display();
    if error.is_eof() || error.io_error_kind() == Some(io::ErrorKind::UnexpectedEof) {
        let help = "the job ended while the profiler was writing, or the copy is incomplete: \
                    copy the file again, or profile again and let `export_chrome_trace` return on every rank";
        return Refusal::new(format!("{path} is cut off before the end of the trace")).help(help.to_owned());
    }
    Refusal::new(format!("cannot read {path} as a torch.profiler trace: {error}"))
}

struct Metered<'a, R> {
    text: R,
    since_event: &'a Cell<usize>,
}

impl<R: Read> Read for Metered<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.since_event.get() > MAX_EVENT_BYTES {
            return Err(io::Error::other(format!("one value is longer than {} MiB", MAX_EVENT_BYTES >> 20)));
        }
        let count = self.text.read(buffer)?;
        self.since_event.set(self.since_event.get() + count);
        Ok(count)
    }
}

/// Visits a whole file: an object with `traceEvents`, or the bare array of events.
struct Trace<'a, F> {
    events: Events<'a, F>,
    is_bare: bool,
}

impl<'de, F: FnMut(&Event) -> Result<(), String>> Visitor<'de> for &mut Trace<'_, F> {
    type Value = Header;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object with `traceEvents`, or a list of events")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Header, A::Error> {
        let (mut header, mut has_events) = (Header::default(), false);
        while let Some(key) = map.next_key::<String>()? {
            match key.as_str() {
                "distributedInfo" => header.distributed = map.next_value()?,
                "host_name" => header.host = map.next_value()?,
                "deviceProperties" => {
                    header.has_gpu =
                        map.next_value::<Option<Vec<IgnoredAny>>>()?.is_some_and(|gpus| !gpus.is_empty())
                }
                "baseTimeNanoseconds" => header.base_ns = map.next_value()?,
                "traceEvents" => has_events = map.next_value_seed(&mut self.events).map(|()| true)?,
                _ => drop(map.next_value::<IgnoredAny>()?),
            }
        }
        if has_events { Ok(header) } else { Err(de::Error::missing_field("traceEvents")) }
    }

    fn visit_seq<A: SeqAccess<'de>>(self, events: A) -> Result<Header, A::Error> {
        self.is_bare = true;
        (&mut self.events).visit_seq(events).map(|()| Header::default())
    }
}

/// Visits the list of events.
struct Events<'a, F> {
    visit: F,
    since_event: &'a Cell<usize>,
    in_event: bool,
}

impl<'de, F: FnMut(&Event) -> Result<(), String>> DeserializeSeed<'de> for &mut Events<'_, F> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_seq(self)
    }
}

impl<'de, F: FnMut(&Event) -> Result<(), String>> Visitor<'de> for &mut Events<'_, F> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list of events")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut events: A) -> Result<(), A::Error> {
        while let Some(event) = events.next_element_seed(Flagged(&mut self.in_event))? {
            self.since_event.set(0);
            (self.visit)(&event).map_err(de::Error::custom)?;
        }
        Ok(())
    }
}

/// Reads an event, and keeps a flag raised while it does.
struct Flagged<'a>(&'a mut bool);

impl<'de> DeserializeSeed<'de> for Flagged<'_> {
    type Value = Event;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Event, D::Error> {
        *self.0 = true;
        Event::deserialize(deserializer).inspect(|_| *self.0 = false)
    }
}
