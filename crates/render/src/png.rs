//! PNG: our own SVG, rasterised with the bundled font so that every machine gives the same bytes.

use resvg::tiny_skia::{Pixmap, Transform};
use resvg::usvg::{Font, FontData, FontKey, FontResolver, Options, Resolvers, Tree};

use crate::Error;

const FONT: &[u8] = include_bytes!("../font/PipeplanSans.ttf");
/// Image pixels to an SVG pixel: enough for print, and for dense screens.
const SCALE: f32 = 2.0;
const MOST_PIXELS: f32 = 40e6;

struct BundledFont;

impl FontResolver for BundledFont {
    fn select_font(&self, _: &Font) -> Option<FontKey> {
        Some(FontKey(0))
    }

    fn select_fallback(&self, _: char, _: &Font, _: &[FontKey]) -> Option<FontKey> {
        None
    }

    fn load(&self, _: FontKey) -> Option<FontData> {
        Some(FontData::new(FONT, 0))
    }
}

pub(crate) fn rasterise(svg: &str) -> Result<Vec<u8>, Error> {
    let resolvers = Resolvers { font: &BundledFont, ..Resolvers::default() };
    let tree = Tree::from_str(svg, &Options::default(), &resolvers).map_err(Error::drawing)?;
    let (width, height) = (tree.size().width(), tree.size().height());
    let scale = SCALE.min((MOST_PIXELS / (width * height)).sqrt());
    let mut pixmap = Pixmap::new((width * scale) as u32, (height * scale) as u32)
        .ok_or_else(|| Error::drawing("the picture has no area"))?;
    resvg::render(&tree, Transform::from_scale(scale, scale), &mut pixmap.as_mut());
    pixmap.encode_png().map_err(Error::drawing)
}
