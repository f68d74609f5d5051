//! A small SVG writer. plotters has whole pixels and no tooltips, which timelines need.

use std::fmt::{self, Arguments, Display, Write};

use crate::palette::Colour;
use crate::text::{self, Escaped};

/// Displays a length to a hundredth of a pixel, in as few bytes as that takes.
#[derive(Clone, Copy)]
pub(crate) struct Px(pub f64);

impl Display for Px {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", (self.0 * 100.0).round() / 100.0 + 0.0)
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Rect {
    pub x: f64,
    pub y: f64,
    pub width: f64,
    pub height: f64,
}

impl Rect {
    pub(crate) fn right(self) -> f64 {
        self.x + self.width
    }

    pub(crate) fn bottom(self) -> f64 {
        self.y + self.height
    }

    pub(crate) fn middle(self) -> f64 {
        self.y + self.height / 2.0
    }

    /// The same rows, from `left` to `right`.
    pub(crate) fn between(self, left: f64, right: f64) -> Self {
        Self { x: left, width: right - left, ..self }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Anchor {
    Start,
    Middle,
    End,
}

/// The size, colour and alignment of text.
#[derive(Clone, Copy)]
pub(crate) struct Pen(pub f64, pub Colour, pub Anchor);

/// SVG text: the elements of a document whose size is known only at the end, or a path's data.
#[derive(Default)]
pub(crate) struct Canvas(String);

impl Display for Canvas {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl Canvas {
    /// The target of `write!`, which cannot fail here.
    pub(crate) fn write_fmt(&mut self, arguments: Arguments<'_>) {
        let _ = self.0.write_fmt(arguments);
    }

    pub(crate) fn append(&mut self, other: &Self) {
        self.0.push_str(&other.0);
    }

    fn open_rect(&mut self, rect: Rect, fill: impl Display) {
        let [x, y, width, height] = [rect.x, rect.y, rect.width, rect.height].map(Px);
        write!(self, r#"<rect x="{x}" y="{y}" width="{width}" height="{height}" fill="{fill}""#);
    }

    pub(crate) fn rect(&mut self, rect: Rect, fill: impl Display) {
        self.open_rect(rect, fill);
        writeln!(self, "/>");
    }

    pub(crate) fn rect_with_tooltip(&mut self, rect: Rect, fill: impl Display, tooltip: &str) {
        self.open_rect(rect, fill);
        writeln!(self, "><title>{}</title></rect>", Escaped(tooltip));
    }

    /// A line along the path data `path`; `extra` is further attributes.
    pub(crate) fn stroke(&mut self, path: impl Display, colour: Colour, width: f64, extra: &str) {
        let path = path.to_string();
        if path.is_empty() {
            return;
        }
        writeln!(
            self,
            r#"<path d="{path}" fill="none" stroke="{colour}" stroke-width="{}"{extra}/>"#,
            Px(width)
        );
    }

    /// Writes `words` centred on the row `y`, and returns their width.
    pub(crate) fn text(&mut self, x: f64, y: f64, Pen(size, colour, anchor): Pen, words: &str) -> f64 {
        let anchor = match anchor {
            Anchor::Start => "",
            Anchor::Middle => r#" text-anchor="middle""#,
            Anchor::End => r#" text-anchor="end""#,
        };
        let [x, y, font] = [x, baseline(y, size), size].map(Px);
        writeln!(
            self,
            r#"<text x="{x}" y="{y}" font-size="{font}" fill="{colour}"{anchor}>{}</text>"#,
            Escaped(words)
        );
        text::width(words, size)
    }

    /// Draws inside a group with these attributes.
    pub(crate) fn group(&mut self, attributes: impl Display, draw: impl FnOnce(&mut Self)) {
        writeln!(self, "<g {attributes}>");
        draw(self);
        writeln!(self, "</g>");
    }

    /// The whole document, on white.
    pub(crate) fn finish(self, width: f64, height: f64, description: &str) -> String {
        let (width, height, family) = (width.ceil(), height.ceil(), text::FONT_FAMILY);
        format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width}\" height=\"{height}\" \
             viewBox=\"0 0 {width} {height}\" font-family=\"{family}\" role=\"img\">\n<desc>{}</desc>\n\
             <rect width=\"{width}\" height=\"{height}\" fill=\"#fff\"/>\n{}</svg>\n",
            Escaped(description),
            self.0
        )
    }
}

/// The baseline that centres digits on the row `y`. Editors and converters disagree on `dominant-baseline`.
pub(crate) fn baseline(y: f64, size: f64) -> f64 {
    y + 0.35 * size
}
