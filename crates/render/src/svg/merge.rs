//! Merges bars too thin to see into blocks, without hiding the idle time between them.

use crate::bar::Bar;
use crate::palette::KINDS;

/// Lengths of time, in picoseconds, that decide what merges.
#[derive(Clone, Copy)]
pub(super) struct Grain {
    /// Shorter bars merge with their like.
    pub thin: f64,
    /// A gap this long is never merged away.
    pub gap: f64,
    /// Merged bars are summed over stretches this long.
    pub block: f64,
}

pub(super) enum Piece<'a> {
    Bar(&'a Bar),
    Block(Block),
}

/// A stretch of thin bars, and how long each kind runs in it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Block {
    pub start: u64,
    pub end: u64,
    busy: [f64; KINDS.len()],
    idle: f64,
    longest_bar: f64,
    longest_gap: f64,
}

impl Block {
    fn of(bars: &[Bar]) -> Self {
        let start = bars[0].start;
        let mut block = Self {
            start,
            end: start,
            busy: [0.0; KINDS.len()],
            idle: 0.0,
            longest_bar: 0.0,
            longest_gap: 0.0,
        };
        for bar in bars {
            let gap = bar.start.saturating_sub(block.end) as f64;
            bar.times().for_each(|(kind, time)| block.busy[kind] += time);
            block.idle += gap;
            block.longest_gap = block.longest_gap.max(gap);
            block.longest_bar = block.longest_bar.max(bar.length());
            block.end = block.end.max(bar.end);
        }
        block
    }

    fn length(&self) -> f64 {
        (self.end - self.start).max(1) as f64
    }

    /// The share of the block's time that each kind takes.
    pub(super) fn shares(&self) -> [f64; KINDS.len()] {
        self.busy.map(|busy| busy / self.length())
    }

    pub(super) fn idle_share(&self) -> f64 {
        self.idle / self.length()
    }

    /// Whether `next` continues this block's pattern, up to the bar or gap that its edges cut off.
    fn resembles(&self, next: &Self) -> bool {
        let near = |own: f64, other: f64, slack: f64| {
            let expected = own / self.length() * next.length();
            (expected - other).abs() <= slack && (own > 0.0 || other == 0.0)
        };
        near(self.idle, next.idle, 2.0 * self.longest_gap.min(next.longest_gap.max(self.idle / 8.0)))
            && self.busy.iter().zip(next.busy).all(|(&own, other)| near(own, other, 1.5 * self.longest_bar))
    }

    fn absorb(&mut self, next: &Self) {
        self.idle += next.idle;
        self.end = next.end.max(self.end);
        self.busy.iter_mut().zip(next.busy).for_each(|(own, other)| *own += other);
    }
}

/// The pieces to draw for `bars`, which are in order of time.
pub(super) fn merge(bars: &[Bar], grain: Grain) -> Vec<Piece<'_>> {
    let joins = |a: &Bar, b: &Bar| {
        a.length() < grain.thin
            && b.length() < grain.thin
            && (b.start.saturating_sub(a.end) as f64) < grain.gap
    };
    let mut pieces = Vec::new();
    for run in bars.chunk_by(joins) {
        match run {
            [bar] => pieces.push(Piece::Bar(bar)),
            _ => pieces.extend(blocks(run, grain.block).into_iter().map(Piece::Block)),
        }
    }
    pieces
}

fn blocks(mut run: &[Bar], length: f64) -> Vec<Block> {
    let mut blocks: Vec<Block> = Vec::new();
    while let Some(first) = run.first() {
        let count = run.partition_point(|bar| (bar.start.saturating_sub(first.start) as f64) < length).max(1);
        let mut block = Block::of(&run[..count]);
        run = &run[count..];
        if let Some(gap) = run.first().map(|next| next.start.saturating_sub(block.end)) {
            (block.end, block.idle) = (block.end + gap, block.idle + gap as f64);
        }
        match blocks.last_mut() {
            Some(last) if last.resembles(&block) => last.absorb(&block),
            _ => blocks.push(block),
        }
    }
    blocks
}

#[cfg(test)]
mod tests {
    use super::*;

    const GRAIN: Grain = Grain { thin: 100.0, gap: 100.0, block: 800.0 };

    fn merged(starts: impl Iterator<Item = u64>) -> Vec<Block> {
        let bars: Vec<_> = starts.map(|start| Bar::forward(start, start + 10)).collect();
        let block =
            |piece| if let Piece::Block(block) = piece { block } else { panic!("a bar was left alone") };
        merge(&bars, GRAIN).into_iter().map(block).collect()
    }

    #[test]
    fn a_visible_gap_stays_a_gap() {
        let blocks = merged((0..5000).chain(5100..9000).step_by(10));
        assert_eq!(
            blocks.iter().map(|block| (block.start, block.end)).collect::<Vec<_>>(),
            [(0, 5000), (5100, 9000)]
        );
    }

    #[test]
    fn gaps_too_thin_to_see_become_an_idle_share_where_they_are() {
        let blocks = merged((0..8000).step_by(10).chain((8000..16_000).step_by(40)));
        assert_eq!((blocks.len(), blocks[0].end, blocks[0].idle_share()), (2, 8000, 0.0));
        assert!((blocks[1].idle_share() - 0.75).abs() < 0.01, "{blocks:?}");
    }
}
