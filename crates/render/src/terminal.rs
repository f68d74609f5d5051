//! A timeline in characters.

use pipeplan_core::{Rank, Time, Timeline};

use crate::bar::Bar;
use crate::palette::{Colour, KINDS};
use crate::panel::stall;
use crate::text::number;

/// Larger pipelines show this many ranks, evenly spread.
const MOST_ROWS: u32 = 16;
/// The most columns that the shortest action takes.
const WIDEST: f64 = 4.0;
const IDLE: char = '·';
const PAIR: char = 'X';
/// From idle to busy.
const SHADES: [char; 5] = [IDLE, '░', '▒', '▓', '█'];

/// A row for each rank in about `width` columns, then an axis and a legend; every line ends with a newline.
///
/// Actions show as `F3` or `B3-` where that fits, else as letters, else as how busy each column is. With
/// `colour` they also get ANSI colours.
pub fn terminal_timeline(timeline: &Timeline, width: usize, colour: bool) -> String {
    terminal_timelines(&[timeline], width, colour).concat()
}

/// The same for each of several timelines, all on one scale.
pub fn terminal_timelines(timelines: &[&Timeline], width: usize, colour: bool) -> Vec<String> {
    let ranks = timelines.iter().map(|timeline| timeline.schedule().ranks()).max().unwrap_or(0);
    let digits = ranks.saturating_sub(1).to_string().len();
    let grid = Grid::fit(timelines, width.saturating_sub(digits + 6).clamp(20, 1000));
    timelines.iter().map(|timeline| draw(timeline, &grid.up_to(timeline), digits, colour)).collect()
}

fn shown_ranks(timeline: &Timeline) -> Vec<Rank> {
    let ranks = timeline.schedule().ranks();
    let rows = ranks.min(MOST_ROWS);
    (0..rows).map(|row| Rank(row * (ranks - 1) / (rows - 1).max(1))).collect()
}

fn draw(timeline: &Timeline, grid: &Grid, digits: usize, colour: bool) -> String {
    let shown = shown_ranks(timeline);
    let (rows, ranks) = (shown.len() as u32, timeline.schedule().ranks());
    let mut text = String::new();
    for &rank in &shown {
        let row = if grid.dense { grid.shades(timeline, rank) } else { grid.letters(timeline, rank, colour) };
        let waits = stall(timeline, rank).map_or(String::new(), |stall| format!(" {}", stall.1));
        text += &format!("rank {rank:>digits$} {row}{waits}\n", rank = rank.0);
    }
    let (margin, end) = (" ".repeat(digits + 6), number(timeline.summary().step_time.as_ms(), 5));
    let available = grid.columns.saturating_sub(5);
    let sampled = if rows < ranks { format!("; {rows} of {ranks} ranks") } else { String::new() };
    text + &format!("{margin}0 {end:>available$} ms\n{margin}{}{sampled}\n", grid.legend(timeline, &shown))
}

struct Grid {
    columns: usize,
    /// Columns to a picosecond.
    scale: f64,
    /// Whether most actions are narrower than a column.
    dense: bool,
}

impl Grid {
    fn fit(timelines: &[&Timeline], most: usize) -> Self {
        let end = timelines.iter().map(|timeline| timeline.summary().step_time.0).fold(1, u64::max) as f64;
        let rows = timelines
            .iter()
            .flat_map(|timeline| shown_ranks(timeline).into_iter().map(|rank| timeline.spans(rank)));
        let lengths = || rows.clone().flatten().map(|span| (span.end - span.start).0);
        let shortest = lengths().filter(|&length| length > 0).min().map_or(end, |length| length as f64);
        let widest = most as f64 / end;
        // A whole number of columns for the shortest action keeps equal actions equally wide.
        let whole = (widest * shortest).floor().min(WIDEST);
        let scale = if whole >= 1.0 { whole / shortest } else { widest };
        let lost = lengths().filter(|&length| length > 0 && (length as f64) * scale < 0.6).count();
        let dense = lost * 4 > lengths().filter(|&length| length > 0).count();
        Self { columns: (end * scale).round() as usize, scale, dense }
    }

    /// The part of the grid that a timeline fills.
    fn up_to(&self, timeline: &Timeline) -> Self {
        Self { columns: self.column(timeline.summary().step_time.0.max(1)), ..*self }
    }

    fn column(&self, time: u64) -> usize {
        ((time as f64 * self.scale).round() as usize).min(self.columns)
    }

    fn letters(&self, timeline: &Timeline, rank: Rank, colour: bool) -> String {
        let label_width = 1 + timeline.schedule().microbatches().saturating_sub(1).to_string().len();
        let columns = |bar: &Bar| self.column(bar.end) - self.column(bar.start);
        let labelled =
            Bar::on(timeline, rank).all(|bar| bar.start == bar.end || columns(&bar) >= label_width);
        let (mut row, mut used) = (String::new(), 0);
        for bar in Bar::on(timeline, rank) {
            let start = self.column(bar.start).max(used);
            let width = self.column(bar.end).saturating_sub(start);
            row.extend(std::iter::repeat_n(IDLE, start - used));
            used = start + width;
            if width > 0 {
                let cell = cell_text(&bar, width, labelled);
                let fill = bar.parts()[0].colour(timeline.schedule().chunks());
                row += &if colour { painted(&cell, fill) } else { cell };
            }
        }
        row.extend(std::iter::repeat_n(IDLE, self.columns - used));
        row
    }

    fn shades(&self, timeline: &Timeline, rank: Rank) -> String {
        let mut busy = vec![0.0; self.columns];
        for span in timeline.spans(rank) {
            let [start, end] = [span.start, span.end].map(|time: Time| time.0 as f64 * self.scale);
            for (column, share) in busy.iter_mut().enumerate().take(end.ceil() as usize).skip(start as usize)
            {
                *share += end.min(column as f64 + 1.0) - start.max(column as f64);
            }
        }
        // Only a column with next to no idle time is full, and only one with no work is empty.
        let shade = |share: f64| if share > 0.97 { 4 } else { (share * 3.0).ceil() as usize };
        busy.into_iter().map(|share| SHADES[shade(share)]).collect()
    }

    fn legend(&self, timeline: &Timeline, ranks: &[Rank]) -> String {
        if self.dense {
            return format!("█ busy  ▓▒░ partly busy  {IDLE} idle");
        }
        let kinds = KINDS.iter().filter(|kind| timeline.schedule().uses(kind.0));
        let mut entries: Vec<_> = kinds.map(|(kind, name, _)| format!("{kind} {name}")).collect();
        if ranks.iter().flat_map(|&rank| Bar::on(timeline, rank)).any(|bar| bar.parts().len() > 1) {
            entries.push(format!("{PAIR} overlapped pair"));
        }
        entries.push(format!("{IDLE} idle"));
        entries.join("  ")
    }
}

fn cell_text(bar: &Bar, width: usize, labelled: bool) -> String {
    let first = bar.parts()[0].action;
    let letter = if bar.parts().len() > 1 { PAIR.to_string() } else { first.kind.to_string() };
    let label: String =
        bar.parts().iter().map(|part| format!("{}{}", part.action.kind, part.action.microbatch)).collect();
    match labelled && label.len() <= width {
        true => format!("{label:-<width$}"),
        false => format!("{letter:-<width$}"),
    }
}

/// `text` on the nearest of the 256 colours that nearly every terminal has.
fn painted(text: &str, fill: Colour) -> String {
    let index = |Colour(red, green, blue)| {
        let [red, green, blue] = [red, green, blue].map(|channel: u8| channel.saturating_sub(35) / 40);
        16 + 36 * red + 6 * green + blue
    };
    format!("\x1b[38;5;{};48;5;{}m{text}\x1b[0m", index(fill.ink()), index(fill))
}
