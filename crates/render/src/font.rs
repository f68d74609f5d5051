//! The bundled font, with which every machine gives the same bytes.

use resvg::usvg::{Font, FontData, FontKey, FontResolver, Options, Resolvers, Tree};

use crate::Error;

pub(crate) const BYTES: &[u8] = include_bytes!("../font/PipeplanSans.ttf");
pub(crate) const UNITS_PER_EM: f32 = 2048.0;

struct Bundled;

impl FontResolver for Bundled {
    fn select_font(&self, _: &Font) -> Option<FontKey> {
        Some(FontKey(0))
    }

    fn select_fallback(&self, _: char, _: &Font, _: &[FontKey]) -> Option<FontKey> {
        None
    }

    fn load(&self, _: FontKey) -> Option<FontData> {
        Some(FontData::new(BYTES, 0))
    }
}

/// The shapes of an SVG, with its text set in this font.
pub(crate) fn lay_out(svg: &str) -> Result<Tree, Error> {
    let resolvers = Resolvers { font: &Bundled, ..Resolvers::default() };
    Tree::from_str(svg, &Options::default(), &resolvers).map_err(Error::drawing)
}
