//! Hands a figure to the writer of a format.

use crate::{Error, Figure, Format, html, pdf, perfetto, png, svg};

impl Figure<'_> {
    /// The bytes of the file. The same figure always gives the same bytes.
    pub fn render(&self, format: Format) -> Result<Vec<u8>, Error> {
        self.check()?;
        match format {
            Format::Svg => Ok(svg::draw(self).into_bytes()),
            Format::Png => png::rasterise(&svg::draw(self)),
            Format::Pdf => pdf::convert(&svg::draw(self)),
            Format::Html => html::page(self).map(String::into_bytes),
            Format::Perfetto => perfetto::trace(self),
        }
    }
}
