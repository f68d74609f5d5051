//! The formats of pictures, and what can go wrong in making one.

use std::path::Path;

/// A kind of picture file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// Vector graphics, with tooltips.
    Svg,
    /// The SVG as an image, at twice its size.
    Png,
    /// The SVG as one page, for a paper.
    Pdf,
    /// An interactive page in one file.
    Html,
    /// Trace events for Perfetto.
    Perfetto,
}

impl Format {
    /// Each format, with the ending of its file names.
    pub const ALL: &[(Self, &str)] = &[
        (Self::Svg, ".svg"),
        (Self::Png, ".png"),
        (Self::Pdf, ".pdf"),
        (Self::Html, ".html"),
        (Self::Perfetto, ".trace.json"),
    ];

    /// The format that a file's name asks for, in any letter case.
    pub fn of_path(path: &Path) -> Option<Self> {
        let name = path.file_name()?.to_string_lossy().to_lowercase();
        Self::ALL.iter().find(|(_, ending)| name.ends_with(ending)).map(|&(format, _)| format)
    }
}

/// Why a picture cannot be made. Each message names the option that helps.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages describe the variants")]
pub enum Error {
    #[error("there is nothing to draw")]
    Empty,
    #[error("--window starts at {start_ms} ms, but the timeline ends at {end_ms} ms")]
    WindowAfterEnd { start_ms: f64, end_ms: f64 },
    #[error("--ranks names rank {rank}, but the ranks are 0 to {last}")]
    NoSuchRank { rank: u32, last: u32 },
    #[error("--follow names micro-batch {microbatch}, but the micro-batches are 0 to {last}")]
    NoSuchMicroBatch { microbatch: u32, last: u32 },
    #[error("--width {width} is outside {least} to {most} pixels")]
    Width { width: u32, least: u32, most: u32 },
    #[error("a picture holds {most} lanes and this one has {lanes}: choose some with --ranks")]
    TooManyLanes { lanes: usize, most: usize },
    #[error("{what} holds {most} actions and this one has {actions}: {advice}")]
    TooManyActions { what: &'static str, actions: usize, most: usize, advice: &'static str },
    #[error("a chart is written as .svg, .png or .pdf; .html and .trace.json show timelines")]
    NotForCharts,
    #[error("cannot draw the picture: {0}")]
    Drawing(String),
}

impl Error {
    pub(crate) fn drawing(cause: impl ToString) -> Self {
        Self::Drawing(cause.to_string())
    }
}
