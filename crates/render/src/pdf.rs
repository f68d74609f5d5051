//! PDF: our own SVG as one page of vector graphics, with real text in the embedded font.
//!
//! It draws what our pictures hold: groups, paths in plain colours, and text.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;

use flate2::{Compression, write::ZlibEncoder};
use pdf_writer::types::{CidFontType, FontFlags, LineCapStyle, LineJoinStyle, SystemInfo, UnicodeCmap};
use pdf_writer::{Content, Filter, Name, Pdf, Rect, Ref, Str};
use resvg::tiny_skia::{PathSegment, Point, Transform};
use resvg::usvg::{Group, LineCap, LineJoin, Node, Paint, Path, Stroke, Text};

use crate::{Error, font, text};

const POINTS_PER_PIXEL: f32 = 0.75;
const FONT: Name = Name(b"PipeplanSans");
/// Glyphs are named by their numbers in the font.
const GLYPH_NUMBERS: SystemInfo =
    SystemInfo { registry: Str(b"Adobe"), ordering: Str(b"Identity"), supplement: 0 };

pub(crate) fn convert(svg: &str) -> Result<Vec<u8>, Error> {
    let tree = font::lay_out(svg)?;
    let [width, height] = [tree.size().width(), tree.size().height()].map(|pixels| pixels * POINTS_PER_PIXEL);
    let mut page = Page { content: Content::new(), opacities: BTreeSet::new(), glyphs: BTreeMap::new() };
    page.content.transform([POINTS_PER_PIXEL, 0.0, 0.0, -POINTS_PER_PIXEL, 0.0, height]);
    page.group(tree.root(), 1.0);

    let [catalog, pages, only_page, content, font] = [1, 2, 3, 4, 5].map(Ref::new);
    let mut pdf = Pdf::new();
    // Older LaTeX warns of later versions.
    pdf.set_version(1, 4);
    pdf.catalog(catalog).pages(pages);
    pdf.pages(pages).kids([only_page]).count(1);
    {
        let mut entry = pdf.page(only_page);
        entry.parent(pages).media_box(Rect::new(0.0, 0.0, width, height)).contents(content);
        let mut resources = entry.resources();
        resources.fonts().pair(FONT, font);
        let mut states = resources.ext_g_states();
        for &opacity in &page.opacities {
            let [fill, stroke] = opacity.map(|percent| f32::from(percent) / 100.0);
            let mut state = states.insert(Name(opacity_name(opacity).as_bytes())).dict();
            state.pair(Name(b"ca"), fill).pair(Name(b"CA"), stroke);
        }
    }
    pdf.stream(content, &compressed(&page.content.finish())?).filter(Filter::FlateDecode);
    embed_font(&mut pdf, font, &page.glyphs)?;
    Ok(pdf.finish())
}

struct Page {
    content: Content,
    /// The percentages of fill and stroke that are in use.
    opacities: BTreeSet<[u8; 2]>,
    /// The text of each glyph that is in use.
    glyphs: BTreeMap<u16, String>,
}

impl Page {
    /// A group's opacity is given to each of its shapes, which differs only where they overlap.
    fn group(&mut self, group: &Group, opacity: f32) {
        let opacity = opacity * group.opacity().get();
        for node in group.children() {
            self.content.save_state();
            match node {
                Node::Group(inner) => {
                    self.content.transform(matrix(inner.transform()));
                    self.group(inner, opacity);
                }
                Node::Path(path) => self.path(path, opacity),
                Node::Text(text) => self.text(text, opacity),
                Node::Image(_) => {}
            }
            self.content.restore_state();
        }
    }

    fn set_opacity(&mut self, fill_and_stroke: [f32; 2]) {
        let opacity = fill_and_stroke.map(|share| (100.0 * share).round() as u8);
        if opacity != [100; 2] {
            self.opacities.insert(opacity);
            self.content.set_parameters(Name(opacity_name(opacity).as_bytes()));
        }
    }

    fn path(&mut self, path: &Path, opacity: f32) {
        let (fill, stroke) = (path.fill(), path.stroke());
        let own = [fill.map(|fill| fill.opacity()), stroke.map(Stroke::opacity)];
        self.set_opacity(own.map(|own| opacity * own.map_or(1.0, |own| own.get())));
        if let Some([red, green, blue]) = fill.map(|fill| colour(fill.paint())) {
            self.content.set_fill_rgb(red, green, blue);
        }
        stroke.into_iter().for_each(|stroke| self.set_stroke(stroke));
        let mut last = Point::zero();
        for segment in path.data().segments() {
            let (content, toward) = (&mut self.content, |from: f32, to: f32| from + (to - from) * 2.0 / 3.0);
            last = match segment {
                PathSegment::MoveTo(to) => (content.move_to(to.x, to.y), to).1,
                PathSegment::LineTo(to) => (content.line_to(to.x, to.y), to).1,
                PathSegment::CubicTo(one, two, to) => {
                    (content.cubic_to(one.x, one.y, two.x, two.y, to.x, to.y), to).1
                }
                PathSegment::QuadTo(by, to) => {
                    let [one, two] =
                        [last, to].map(|end| Point::from_xy(toward(end.x, by.x), toward(end.y, by.y)));
                    (content.cubic_to(one.x, one.y, two.x, two.y, to.x, to.y), to).1
                }
                PathSegment::Close => (content.close_path(), last).1,
            };
        }
        match (fill, stroke) {
            (Some(_), Some(_)) => self.content.fill_nonzero_and_stroke(),
            (Some(_), None) => self.content.fill_nonzero(),
            (None, Some(_)) => self.content.stroke(),
            (None, None) => self.content.end_path(),
        };
    }

    fn set_stroke(&mut self, stroke: &Stroke) {
        let [red, green, blue] = colour(stroke.paint());
        self.content.set_stroke_rgb(red, green, blue).set_line_width(stroke.width().get());
        if let Some(dashes) = stroke.dasharray() {
            self.content.set_dash_pattern(dashes.iter().copied(), stroke.dashoffset());
        }
        if stroke.linecap() == LineCap::Round {
            self.content.set_line_cap(LineCapStyle::RoundCap);
        }
        if stroke.linejoin() == LineJoin::Round {
            self.content.set_line_join(LineJoinStyle::RoundJoin);
        }
    }

    fn text(&mut self, text: &Text, opacity: f32) {
        for (span, fill) in text.layouted().iter().filter_map(|span| Some((span, span.fill.as_ref()?))) {
            let [red, green, blue] = colour(fill.paint());
            self.set_opacity([opacity * fill.opacity().get(), 1.0]);
            self.content.set_fill_rgb(red, green, blue).begin_text().set_font(FONT, font::UNITS_PER_EM);
            for glyph in &span.positioned_glyphs {
                let number = glyph.id.0 as u16;
                self.glyphs.entry(number).or_insert_with(|| glyph.text.clone());
                self.content
                    .set_text_matrix(matrix(glyph.outline_transform()))
                    .show(Str(&number.to_be_bytes()));
            }
            self.content.end_text();
        }
    }
}

/// Writes the font as `id` and the objects that follow it, so that its text can be found and copied.
fn embed_font(pdf: &mut Pdf, id: Ref, glyphs: &BTreeMap<u16, String>) -> Result<(), Error> {
    let [inner, descriptor, file, characters] = [1, 2, 3, 4].map(|after| Ref::new(id.get() + after));
    pdf.type0_font(id)
        .base_font(FONT)
        .encoding_predefined(Name(b"Identity-H"))
        .descendant_font(inner)
        .to_unicode(characters);
    let mut map = UnicodeCmap::new(Name(b"Characters"), GLYPH_NUMBERS);
    {
        let mut font = pdf.cid_font(inner);
        font.subtype(CidFontType::Type2)
            .base_font(FONT)
            .system_info(GLYPH_NUMBERS)
            .font_descriptor(descriptor);
        let mut widths = font.cid_to_gid_map_predefined(Name(b"Identity")).widths();
        for (&number, characters) in glyphs {
            widths.same(number, number, text::width(characters, 1000.0) as f32);
            map.pair_with_multiple(number, characters.chars());
        }
    }
    pdf.cmap(characters, &map.finish());
    // The font's own measures, in thousandths of its size.
    pdf.font_descriptor(descriptor)
        .name(FONT)
        .flags(FontFlags::SYMBOLIC)
        .bbox(Rect::new(-203.0, -212.0, 1000.0, 905.0))
        .italic_angle(0.0)
        .ascent(905.0)
        .descent(-212.0)
        .cap_height(688.0)
        .stem_v(80.0)
        .font_file2(file);
    pdf.stream(file, &compressed(font::BYTES)?)
        .filter(Filter::FlateDecode)
        .pair(Name(b"Length1"), font::BYTES.len() as i32);
    Ok(())
}

fn opacity_name([fill, stroke]: [u8; 2]) -> String {
    format!("A{fill}-{stroke}")
}

fn colour(paint: &Paint) -> [f32; 3] {
    let Paint::Color(colour) = paint else { return [0.0; 3] };
    [colour.red, colour.green, colour.blue].map(|level| f32::from(level) / 255.0)
}

fn matrix(Transform { sx, ky, kx, sy, tx, ty }: Transform) -> [f32; 6] {
    [sx, ky, kx, sy, tx, ty]
}

fn compressed(bytes: &[u8]) -> Result<Vec<u8>, Error> {
    let mut encoder = ZlibEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(bytes).and_then(|()| encoder.finish()).map_err(Error::drawing)
}
