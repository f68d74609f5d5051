//! Pictures of pipeline timelines, and charts. This crate reads results and computes none.
//!
//! ```
//! use pipeplan_core::{Builtin, CostSpec, Executor, Shape};
//! use pipeplan_render::{Figure, Format, Panel, View};
//!
//! let schedule = Builtin::find("1f1b").unwrap().generate(Shape::new(4, 8))?;
//! let timeline = Executor::new().timeline(&schedule, &CostSpec::default().resolve(&schedule)?)?;
//! let mut view = View::default();
//! view.follow = Some(3);
//! let svg = Figure::new([Panel::new("1f1b", &timeline)]).view(view).render(Format::Svg)?;
//! assert!(String::from_utf8(svg)?.contains("<title>0F3: forward of micro-batch 3"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

pub mod answer;
mod bar;
mod canvas;
mod chart;
mod figure;
mod font;
mod formats;
mod html;
mod output;
mod palette;
mod panel;
mod pdf;
mod perfetto;
mod png;
mod svg;
mod terminal;
mod text;
mod ticks;
mod view;

pub use chart::{Axis, Chart, Point, Series};
pub use figure::Figure;
pub use output::{Error, Format};
pub use panel::Panel;
pub use terminal::{terminal_timeline, terminal_timelines};
pub use view::{Ranks, View, Window};
