//! Streams the events of a trace file, holding one at a time.

use std::cell::Cell;
use std::fmt;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use flate2::bufread::MultiGzDecoder;
use pipeplan_job::Refusal;

use crate::Files;
use crate::recover::Interval;
use serde::Deserialize;
use serde::de::{self, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};

/// The most text between two events. It bounds what the JSON parser can be made to hold.
const MAX_EVENT_BYTES: usize = 64 << 20;

/// What a trace says about the process that wrote it.
#[derive(Debug, Default)]
pub(super) struct Header {
    pub(super) distributed: Distributed,
    pub(super) host: Option<String>,
    /// What the events' times count from.
    pub(super) base_ns: i64,
}

#[derive(Debug, Default, Deserialize)]
pub(super) struct Distributed {
    pub(super) rank: Option<u32>,
    pub(super) world_size: Option<u32>,
}

/// One event, with times in microseconds.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct Event {
    #[serde(rename = "cat")]
    pub(super) category: Category,
    pub(super) name: Name,
    ts: Option<f64>,
    dur: Option<f64>,
    /// For a kernel, its stream.
    #[serde(rename = "tid")]
    pub(super) track: Track,
    args: Option<Args>,
}

impl Event {
    /// When it ran, if it says so with times that a clock can show.
    pub(super) fn interval(&self) -> Option<Interval> {
        let nanoseconds = |microseconds: f64| {
            (0.0..1e18).contains(&microseconds).then(|| (microseconds * 1e3).round() as i128)
        };
        let start = nanoseconds(self.ts?)?;
        Some(Interval { start, end: start + nanoseconds(self.dur?)? })
    }

    /// The id that ties a kernel to its launch. It grows with every call.
    pub(super) fn correlation(&self) -> Option<u64> {
        self.args.as_ref()?.correlation
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
pub(super) enum Category {
    /// A `record_function` range on the host.
    #[serde(rename = "user_annotation")]
    Label,
    /// A call from the host to the GPU's runtime.
    #[serde(rename = "cuda_runtime", alias = "cuda_driver")]
    Launch,
    /// Work on the GPU.
    #[serde(rename = "kernel")]
    Kernel,
    #[default]
    #[serde(other)]
    Other,
}

#[derive(Debug, Default, Deserialize)]
struct Args {
    correlation: Option<u64>,
}

/// An event's name as bytes, since the profiler writes kernel names that are not UTF-8.
#[derive(Debug, Default)]
pub(super) struct Name(pub(super) Vec<u8>);

impl<'de> Deserialize<'de> for Name {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Bytes;
        impl Visitor<'_> for Bytes {
            type Value = Name;
            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("an event's name")
            }
            fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Name, E> {
                Ok(Name(bytes.to_vec()))
            }
        }
        deserializer.deserialize_bytes(Bytes)
    }
}

/// A thread or a stream. The profiler's own tracks have names, and none of them is needed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Track(Option<i128>);

impl<'de> Deserialize<'de> for Track {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Id;
        impl Visitor<'_> for Id {
            type Value = Track;
            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a thread's number or name")
            }
            fn visit_i64<E>(self, id: i64) -> Result<Track, E> {
                Ok(Track(Some(id.into())))
            }
            fn visit_u64<E>(self, id: u64) -> Result<Track, E> {
                Ok(Track(Some(id.into())))
            }
            fn visit_str<E>(self, _: &str) -> Result<Track, E> {
                Ok(Track(None))
            }
        }
        deserializer.deserialize_any(Id)
    }
}

/// The text of a plain or gzipped file.
pub(super) fn open<'f>(files: &'f dyn Files, path: &Path) -> io::Result<Box<dyn Read + 'f>> {
    let mut file = BufReader::new(files.open(path)?);
    Ok(match file.fill_buf()? {
        [0x1f, 0x8b, ..] => Box::new(MultiGzDecoder::new(file)),
        [0xef, 0xbb, 0xbf, ..] => {
            file.consume(3);
            Box::new(file)
        }
        _ => Box::new(file),
    })
}

/// Shows `visit` every event of a file. An error from `visit` ends the reading.
pub(super) fn scan(
    files: &dyn Files,
    path: &Path,
    visit: impl FnMut(&Event) -> Result<(), String>,
) -> Result<Header, Refusal> {
    let since_event = Cell::new(0);
    let text = open(files, path)
        .map_err(|error| Refusal::new(format!("cannot read {}: {error}", path.display())))?;
    let mut json =
        serde_json::Deserializer::from_reader(BufReader::new(Metered { text, since_event: &since_event }));
    let header = json.deserialize_map(Events { visit, since_event: &since_event });
    header.and_then(|header| json.end().map(|()| header)).map_err(|error| unreadable(path, &error))
}

fn unreadable(path: &Path, error: &serde_json::Error) -> Refusal {
    let path = path.display();
    if error.is_eof() || error.io_error_kind() == Some(io::ErrorKind::UnexpectedEof) {
        let help = "the job ended while the profiler was writing, or the copy is incomplete: \
                    copy the file again, or profile again and let `export_chrome_trace` return on every rank";
        return Refusal::new(format!("{path} is cut off before the end of the trace")).help(help.to_owned());
    }
    Refusal::new(format!("cannot read {path} as a torch.profiler trace: {error}"))
}

struct Metered<'a> {
    text: Box<dyn Read + 'a>,
    since_event: &'a Cell<usize>,
}

impl Read for Metered<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.since_event.get() > MAX_EVENT_BYTES {
            return Err(io::Error::other(format!("one value is longer than {} MiB", MAX_EVENT_BYTES >> 20)));
        }
        let count = self.text.read(buffer)?;
        self.since_event.set(self.since_event.get() + count);
        Ok(count)
    }
}

/// Visits the top-level object, and as a seed its `traceEvents`.
struct Events<'a, F> {
    visit: F,
    since_event: &'a Cell<usize>,
}

impl<'de, F: FnMut(&Event) -> Result<(), String>> Visitor<'de> for Events<'_, F> {
    type Value = Header;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object with `traceEvents`")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Header, A::Error> {
        let (mut header, mut has_events) = (Header::default(), false);
        while let Some(key) = map.next_key::<String>()? {
            match key.as_str() {
                "distributedInfo" => header.distributed = map.next_value()?,
                "host_name" => header.host = map.next_value()?,
                "baseTimeNanoseconds" => header.base_ns = map.next_value()?,
                "traceEvents" => has_events = map.next_value_seed(&mut self).map(|()| true)?,
                _ => drop(map.next_value::<IgnoredAny>()?),
            }
        }
        if has_events { Ok(header) } else { Err(de::Error::missing_field("traceEvents")) }
    }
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
        while let Some(event) = events.next_element()? {
            self.since_event.set(0);
            (self.visit)(&event).map_err(de::Error::custom)?;
        }
        Ok(())
    }
}
