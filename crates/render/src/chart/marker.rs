//! How a series looks. Shapes change with colours, so series can be told apart in greyscale.

use plotters::prelude::*;

use crate::palette::{self, Colour};

pub(super) type Pixel = (i32, i32);

/// Okabe and Ito's colours for colour-blind readers, without the yellow that fades on white.
const COLOURS: [RGBColor; 7] = [
    RGBColor(0, 114, 178),
    RGBColor(213, 94, 0),
    RGBColor(0, 158, 115),
    RGBColor(230, 159, 0),
    RGBColor(204, 121, 167),
    RGBColor(86, 180, 233),
    RGBColor(40, 40, 40),
];

/// Outlines around a point; the empty one is a circle.
const SHAPES: [&[Pixel]; 5] = [
    &[],
    &[(-3, -3), (3, -3), (3, 3), (-3, 3)],
    &[(0, -5), (5, 4), (-5, 4)],
    &[(0, -5), (5, 0), (0, 5), (-5, 0)],
    &[(0, 5), (5, -4), (-5, -4)],
];

pub(super) const fn rgb(colour: Colour) -> RGBColor {
    RGBColor(colour.0, colour.1, colour.2)
}

#[derive(Clone, Copy)]
pub(super) struct Marker {
    pub colour: RGBColor,
    outline: &'static [Pixel],
    radius: i32,
    hollow: bool,
}

impl Marker {
    pub(super) const CLOUD: Self =
        Self { colour: rgb(palette::MEMORY), outline: &[], radius: 2, hollow: false };

    pub(super) fn nth(index: usize) -> Self {
        Self {
            colour: COLOURS[index % COLOURS.len()],
            outline: SHAPES[index % SHAPES.len()],
            radius: 4,
            hollow: index / COLOURS.len() % 2 == 1,
        }
    }

    pub(super) fn draw<B: DrawingBackend>(
        self,
        area: &DrawingArea<B, plotters::coord::Shift>,
        (x, y): Pixel,
    ) -> Result<(), DrawingAreaErrorKind<B::ErrorType>> {
        let fill = if self.hollow { WHITE } else { self.colour }.filled();
        if self.outline.is_empty() {
            area.draw(&Circle::new((x, y), self.radius, fill))?;
            return if self.hollow {
                area.draw(&Circle::new((x, y), self.radius, self.colour))
            } else {
                Ok(())
            };
        }
        let corners = self.outline.iter().map(|(dx, dy)| (x + dx, y + dy));
        area.draw(&Polygon::new(corners.clone().collect::<Vec<_>>(), fill))?;
        area.draw(&PathElement::new(
            corners.cycle().take(self.outline.len() + 2).collect::<Vec<_>>(),
            self.colour,
        ))
    }
}
