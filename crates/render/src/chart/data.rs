//! What a chart shows: its axes and its series of points.

/// An x-y chart with a legend beside it. Points that an axis cannot show (NaN, or not positive on a
/// logarithmic axis) are left out.
///
/// ```
/// use pipeplan_render::{Axis, Chart, Format, Point, Series};
///
/// let chart = Chart::new("Memory against time", Axis::linear("activations"), Axis::linear("step time (ms)"))
///     .series(Series::frontier("optimised", [(4.0, 33.0), (6.0, 29.0), (8.0, 27.0)]))
///     .series(Series::scatter("built in", [Point::new(4.0, 33.0).label("1f1b")]));
/// assert!(chart.render(Format::Svg)?.starts_with(b"<svg"));
/// # Ok::<(), pipeplan_render::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Chart {
    pub(super) title: String,
    pub(super) x: Axis,
    pub(super) y: Axis,
    pub(super) series: Vec<Series>,
    pub(super) diagonal: bool,
}

impl Chart {
    /// A chart with no series yet.
    pub fn new(title: impl Into<String>, x: Axis, y: Axis) -> Self {
        Self { title: title.into(), x, y, series: Vec::new(), diagonal: false }
    }

    /// Adds a series, drawn over the earlier ones.
    #[must_use]
    pub fn series(mut self, series: Series) -> Self {
        self.series.push(series);
        self
    }

    /// Gives both axes one range and draws the line y = x.
    #[must_use]
    pub fn diagonal(mut self) -> Self {
        self.diagonal = true;
        self
    }

    pub(super) fn shown<'a>(&'a self, series: &'a Series) -> impl Iterator<Item = &'a Point> {
        series.points.iter().filter(|point| self.x.shows(point.x) && self.y.shows(point.y))
    }
}

/// An axis. Its range comes from the points.
#[derive(Clone, Debug)]
pub struct Axis {
    pub(super) label: String,
    pub(super) logarithmic: bool,
    pub(super) zero: bool,
    pub(super) ticks: Vec<f64>,
    pub(super) limit: Option<(f64, String)>,
}

impl Axis {
    /// A linear axis. Put the unit in the label.
    pub fn linear(label: impl Into<String>) -> Self {
        Self { label: label.into(), logarithmic: false, zero: false, ticks: Vec::new(), limit: None }
    }

    /// A logarithmic axis.
    pub fn log(label: impl Into<String>) -> Self {
        Self { logarithmic: true, ..Self::linear(label) }
    }

    /// Starts a linear axis at zero.
    #[must_use]
    pub fn with_zero(mut self) -> Self {
        self.zero = true;
        self
    }

    /// Marks these values, such as the counts of a sweep, instead of round ones.
    #[must_use]
    pub fn ticks(mut self, ticks: impl IntoIterator<Item = f64>) -> Self {
        self.ticks = ticks.into_iter().collect();
        self
    }

    /// Draws a named, dashed line across the chart at this value.
    #[must_use]
    pub fn limit(mut self, value: f64, name: impl Into<String>) -> Self {
        self.limit = Some((value, name.into()));
        self
    }

    pub(super) fn shows(&self, value: f64) -> bool {
        value.abs() < 1e100 && (!self.logarithmic || value > 1e-100)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Style {
    Line,
    Scatter,
    Cloud,
    Frontier,
}

/// Named points with one colour and marker. A series with an empty name stays out of the legend.
#[derive(Clone, Debug)]
pub struct Series {
    pub(super) name: String,
    pub(super) style: Style,
    pub(super) points: Vec<Point>,
}

impl Series {
    /// Markers joined in order of x.
    pub fn line(name: impl Into<String>, points: impl IntoIterator<Item = impl Into<Point>>) -> Self {
        Self::new(name, Style::Line, points)
    }

    /// Markers alone.
    pub fn scatter(name: impl Into<String>, points: impl IntoIterator<Item = impl Into<Point>>) -> Self {
        Self::new(name, Style::Scatter, points)
    }

    /// Small grey dots, for the many candidates behind the few that matter.
    pub fn cloud(name: impl Into<String>, points: impl IntoIterator<Item = impl Into<Point>>) -> Self {
        Self::new(name, Style::Cloud, points)
    }

    /// Markers joined by a staircase: each y holds until the next x.
    pub fn frontier(name: impl Into<String>, points: impl IntoIterator<Item = impl Into<Point>>) -> Self {
        Self::new(name, Style::Frontier, points)
    }

    fn new(
        name: impl Into<String>,
        style: Style,
        points: impl IntoIterator<Item = impl Into<Point>>,
    ) -> Self {
        let mut points: Vec<Point> = points.into_iter().map(Into::into).collect();
        points.sort_by(|a, b| a.x.total_cmp(&b.x));
        Self { name: name.into(), style, points }
    }
}

/// A point of a series. `(x, y)` converts into one.
#[derive(Clone, Debug)]
pub struct Point {
    pub(super) x: f64,
    pub(super) y: f64,
    pub(super) label: Option<String>,
}

impl Point {
    /// A point without a label.
    pub fn new(x: f64, y: f64) -> Self {
        Self { x, y, label: None }
    }

    /// Writes `label` beside the point, if there is room.
    #[must_use]
    pub fn label(mut self, label: impl Into<String>) -> Self {
        self.label = Some(label.into());
        self
    }
}

impl From<(f64, f64)> for Point {
    fn from((x, y): (f64, f64)) -> Self {
        Self::new(x, y)
    }
}
