//! The parts of a trace file that pipeplan reads.

use std::fmt;

use serde::Deserialize;
use serde::de::{Deserializer, Visitor};

use crate::recording::Interval;

/// What a trace says about the process that wrote it.
#[derive(Debug, Default)]
pub(super) struct Header {
    pub(super) distributed: Distributed,
    pub(super) host: Option<String>,
    /// What the events' times count from.
    pub(super) base_ns: i64,
    pub(super) has_gpu: bool,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
pub(super) struct Distributed {
    pub(super) rank: Option<u32>,
    pub(super) world_size: Option<u32>,
    pub(super) backend: Option<String>,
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
    #[serde(rename = "pid")]
    pub(super) process: Track,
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
    /// A copy or a fill on the GPU.
    #[serde(rename = "gpu_memcpy", alias = "gpu_memset")]
    Copy,
    /// The profiler's own guess at where a label lies on the GPU.
    #[serde(rename = "gpu_user_annotation")]
    GpuLabel,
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

/// A process, a thread or a stream. The profiler's own tracks have names, and none of them is needed.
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
