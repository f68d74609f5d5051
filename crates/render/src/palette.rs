//! Colours. Kinds differ in lightness as well as hue, so they survive greyscale and colour blindness.

use std::fmt;

use pipeplan_core::Kind;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Colour(pub u8, pub u8, pub u8);

pub(crate) const WHITE: Colour = Colour(255, 255, 255);
pub(crate) const INK: Colour = Colour(26, 29, 36);
pub(crate) const MUTED: Colour = Colour(92, 99, 112);
pub(crate) const GRID: Colour = Colour(214, 218, 225);
pub(crate) const BUBBLE: Colour = Colour(241, 243, 245);
pub(crate) const MEMORY: Colour = Colour(166, 174, 188);
pub(crate) const ALARM: Colour = Colour(190, 24, 45);

/// The kinds in the order in which legends list them and merged bars stack them.
pub(crate) const KINDS: [(Kind, &str, Colour); 5] = [
    (Kind::Forward, "forward", Colour(29, 79, 145)),
    (Kind::Recompute, "recompute", Colour(208, 204, 255)),
    (Kind::Backward, "backward", Colour(243, 165, 44)),
    (Kind::Input, "input gradient", Colour(194, 72, 26)),
    (Kind::Weight, "weight gradient", Colour(52, 166, 160)),
];

/// The position of recomputation in [`KINDS`].
pub(crate) const RECOMPUTE: usize = 1;

/// How far the last chunk's colour is mixed with white.
const LIGHTEST_CHUNK: f64 = 0.42;

/// The position of a kind in [`KINDS`].
pub(crate) fn kind_index(kind: Kind) -> usize {
    KINDS.iter().position(|entry| entry.0 == kind).unwrap_or(0)
}

impl Colour {
    /// This colour for one of a rank's `chunks` chunks: later chunks are lighter.
    pub(crate) fn shade(self, chunk: u32, chunks: u32) -> Self {
        let share = (f64::from(chunk) / f64::from(chunks.max(2) - 1)).min(1.0);
        self.lighten(LIGHTEST_CHUNK * share)
    }

    pub(crate) fn lighten(self, share: f64) -> Self {
        let mix = |channel: u8| (f64::from(channel) + f64::from(255 - channel) * share).round() as u8;
        Self(mix(self.0), mix(self.1), mix(self.2))
    }

    /// The colour of text written on this one.
    pub(crate) fn ink(self) -> Self {
        if luminance(self.linear()) < 0.21 { WHITE } else { INK }
    }

    fn linear(self) -> [f64; 3] {
        [self.0, self.1, self.2].map(|channel| (f64::from(channel) / 255.0).powf(2.2))
    }
}

fn luminance([red, green, blue]: [f64; 3]) -> f64 {
    0.2126 * red + 0.7152 * green + 0.0722 * blue
}

impl fmt::Display for Colour {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "#{:02x}{:02x}{:02x}", self.0, self.1, self.2)
    }
}

impl serde::Serialize for Colour {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Protanopia, deuteranopia and tritanopia at full severity (Machado, Oliveira and Fernandes 2009).
    const DEFICIENCIES: [[[f64; 3]; 3]; 3] = [
        [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
        [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
        [[1.256, -0.077, -0.179], [-0.078, 0.931, 0.148], [0.005, 0.691, 0.304]],
    ];

    fn dot(a: [f64; 3], b: [f64; 3]) -> f64 {
        a.iter().zip(b).map(|(a, b)| a * b).sum()
    }

    fn cielab(rgb: [f64; 3]) -> [f64; 3] {
        let [x, y, z] =
            [dot([0.434, 0.376, 0.190], rgb), luminance(rgb), dot([0.018, 0.109, 0.873], rgb)].map(f64::cbrt);
        [116.0 * y - 16.0, 500.0 * (x - y), 200.0 * (y - z)]
    }

    fn pairs(chunk: u32) -> Vec<(Colour, Colour)> {
        let colours: Vec<_> = KINDS.iter().map(|kind| kind.2.shade(chunk, 2)).chain([BUBBLE]).collect();
        (0..colours.len())
            .flat_map(|i| (0..i).map(move |j| (i, j)))
            .map(|(i, j)| (colours[i], colours[j]))
            .collect()
    }

    #[test]
    fn kinds_differ_in_greyscale() {
        for (chunk, least) in [(0, 10.0), (1, 5.0)] {
            for (a, b) in pairs(chunk) {
                let gap = (cielab(a.linear())[0] - cielab(b.linear())[0]).abs();
                assert!(gap >= least, "{a} and {b} differ by {gap:.1} in lightness");
            }
        }
    }

    #[test]
    fn kinds_differ_for_colour_blind_readers() {
        for matrix in DEFICIENCIES {
            let seen = |colour: Colour| cielab(matrix.map(|row| dot(row, colour.linear()).clamp(0.0, 1.0)));
            for (a, b) in pairs(0) {
                let distance = seen(a).iter().zip(seen(b)).map(|(a, b)| (a - b).powi(2)).sum::<f64>().sqrt();
                assert!(distance >= 12.0, "{a} and {b} are {distance:.1} apart");
            }
        }
    }
}
