//! PNG: our own SVG, rasterised.

use resvg::tiny_skia::{Pixmap, Transform};

use crate::{Error, font};

/// Image pixels to an SVG pixel: enough for print, and for dense screens.
const SCALE: f32 = 2.0;
const MOST_PIXELS: f32 = 40e6;

pub(crate) fn rasterise(svg: &str) -> Result<Vec<u8>, Error> {
    let tree = font::lay_out(svg)?;
    let (width, height) = (tree.size().width(), tree.size().height());
    let scale = SCALE.min((MOST_PIXELS / (width * height)).sqrt());
    let mut pixmap = Pixmap::new((width * scale) as u32, (height * scale) as u32)
        .ok_or_else(|| Error::drawing("the picture has no area"))?;
    resvg::render(&tree, Transform::from_scale(scale, scale), &mut pixmap.as_mut());
    pixmap.encode_png().map_err(Error::drawing)
}
