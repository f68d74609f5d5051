//! Charts of numbers against numbers: sweeps, frontiers, predictions against measurements.

mod data;
mod marker;
mod plot;
mod scale;
mod sheet;

use crate::{Error, Format, pdf, png};
pub use data::{Axis, Chart, Point, Series};

impl Chart {
    /// The bytes of an SVG, PNG or PDF file.
    pub fn render(&self, format: Format) -> Result<Vec<u8>, Error> {
        Self::render_grid(std::slice::from_ref(self), None, format)
    }

    /// Charts in rows of two, with one legend. Series of one name look the same in all of them.
    pub fn render_grid(charts: &[Self], title: Option<&str>, format: Format) -> Result<Vec<u8>, Error> {
        match format {
            Format::Svg => sheet::svg(charts, title).map(String::into_bytes),
            Format::Png => png::rasterise(&sheet::svg(charts, title)?),
            Format::Pdf => pdf::convert(&sheet::svg(charts, title)?),
            Format::Html | Format::Perfetto => Err(Error::NotForCharts),
        }
    }
}
