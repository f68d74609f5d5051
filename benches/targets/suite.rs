//! Times work under criterion, and holds the results against their targets.

use std::fmt;
use std::hint::black_box;
use std::time::{Duration, Instant};

use criterion::{Criterion, SamplingMode};

const SAMPLES: usize = 20;

/// What a figure should be.
#[derive(Clone, Copy)]
pub(crate) enum Target {
    AtMost(f64),
    AtLeast(f64),
    /// It is only reported.
    None,
}

/// The time of one run of a benchmark in seconds, or `None` if a filter left it out.
pub(crate) type Seconds = Option<f64>;

/// The benchmarks that have run, as the rows of a Markdown table.
pub(crate) struct Suite {
    criterion: Criterion,
    rows: Vec<String>,
}

impl Suite {
    pub(crate) fn from_args() -> Self {
        let criterion = Criterion::default()
            .sample_size(SAMPLES)
            .warm_up_time(Duration::from_millis(300))
            .measurement_time(Duration::from_secs(2));
        Self { criterion: criterion.configure_from_args(), rows: Vec::new() }
    }

    /// Times `work` as `group/name`. The result is the fastest run, since other load only adds time.
    pub(crate) fn time<T>(&mut self, group: &str, name: &str, mut work: impl FnMut() -> T) -> Seconds {
        let mut fastest = Duration::MAX;
        let mut run = |_| {
            let start = Instant::now();
            drop(black_box(work()));
            let elapsed = start.elapsed();
            fastest = fastest.min(elapsed);
            elapsed
        };
        self.time_reported(group, name, |runs| (0..runs).map(&mut run).sum())?;
        Some(fastest.as_secs_f64())
    }

    /// Times work that says itself how long this many runs took. The result is the fastest sample.
    pub(crate) fn time_reported(
        &mut self,
        group: &str,
        name: &str,
        mut work: impl FnMut(u64) -> Duration,
    ) -> Seconds {
        let mut times = Vec::new();
        let mut group = self.criterion.benchmark_group(group);
        group.sampling_mode(SamplingMode::Flat).bench_function(name, |bencher| {
            bencher.iter_custom(|runs| {
                let elapsed = work(runs);
                times.push(elapsed.as_secs_f64() / runs as f64);
                elapsed
            });
        });
        // The warm-up comes first.
        times.into_iter().rev().take(SAMPLES).reduce(f64::min)
    }

    /// A row for `ours / base`. `unit` follows the number, as in "x the floor".
    pub(crate) fn ratio(&mut self, what: &str, ours: Seconds, base: Seconds, unit: &str, target: Target) {
        self.figure(what, ours, ours.zip(base).map(|(ours, base)| ours / base), unit, target);
    }

    /// A row for any figure, beside the time of its benchmark. Without both there is no row.
    pub(crate) fn figure(
        &mut self,
        what: &str,
        time: Seconds,
        value: Option<f64>,
        unit: &str,
        target: Target,
    ) {
        let (Some(time), Some(value)) = (time, value) else { return };
        let verdict = |met| if met { "met" } else { "**missed**" };
        let target = match target {
            Target::AtMost(limit) => format!("at most {limit}: {}", verdict(value <= limit)),
            Target::AtLeast(limit) => format!("at least {limit}: {}", verdict(value >= limit)),
            Target::None => String::new(),
        };
        let (time, decimals) =
            (Duration::from_secs_f64(time), usize::from(value < 100.0) + usize::from(value < 2.0));
        self.rows.push(format!("| {what} | {time:.1?} | {value:.decimals$}{unit} | {target} |"));
    }
}

impl fmt::Display for Suite {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.rows.is_empty() {
            return Ok(());
        }
        writeln!(f, "| Benchmark | Time | Result | Target |\n|---|--:|---|---|\n{}", self.rows.join("\n"))
    }
}
