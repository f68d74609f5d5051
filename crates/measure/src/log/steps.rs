//! The time of a steady step, from a log's reports.

use crate::statistics::{median_of, middle};

/// A longer log is thinned evenly to this many reports.
const MOST_KEPT: usize = 1 << 14;
/// A run has settled by this many steps after its first report, however much its steps vary.
const SETTLED_AFTER: u64 = 10;
/// Before that, two reports have to agree within this share.
const AGREEMENT: f64 = 0.1;

/// One line of a log that gives the time of a step.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Report {
    /// The step after which it was printed.
    pub step: u64,
    /// The time, in any unit.
    pub time: f64,
    /// The global batch, where the line gives it.
    pub batch: Option<u64>,
}

/// The reports of one run.
#[derive(Clone, Debug, Default)]
pub struct Steps {
    kept: Vec<Report>,
    latest: Option<u64>,
    count: u64,
    /// How often `kept` has been halved.
    halvings: u32,
}

/// The pace of a run that has settled.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Steady {
    /// The median time, in the unit of the reports.
    pub time: f64,
    /// The number of reports that it is the median of.
    pub reports: u64,
    /// Their global batch, where they give it.
    pub batch: Option<u64>,
}

impl Steps {
    /// Adds a report. Several ranks and every redraw of a progress bar repeat one, and the last of those counts.
    pub fn add(&mut self, report: Report) {
        if !(report.time.is_finite() && report.time > 0.0) {
            return;
        }
        if self.latest >= Some(report.step) {
            self.kept
                .last_mut()
                .filter(|last| last.step == report.step)
                .into_iter()
                .for_each(|last| *last = report);
            return;
        }
        if self.kept.len() == MOST_KEPT {
            self.kept = self.kept.iter().copied().step_by(2).collect();
            self.halvings += 1;
        }
        if self.count.is_multiple_of(1 << self.halvings) {
            self.kept.push(report);
        }
        (self.latest, self.count) = (Some(report.step), self.count + 1);
    }

    /// The number of steps that were reported.
    pub fn count(&self) -> u64 {
        self.count
    }

    /// The step after the latest, for a report without a number.
    pub fn next_step(&self) -> u64 {
        self.latest.map_or(0, |step| step.saturating_add(1))
    }

    /// The pace at the last batch size at which the run settled. The first `warm_up` reports at a size never count.
    pub fn steady(&self, warm_up: usize) -> Option<Steady> {
        self.kept.chunk_by(|one, next| one.batch == next.batch).rev().find_map(|reports| {
            let (first, later) = (reports.first()?, reports.get(warm_up..)?);
            let times = || later.iter().map(|report| report.time);
            let (is_long, typical) = (later.last()?.step - first.step >= SETTLED_AFTER, median_of(times()));
            let agreeing = times().filter(|time| (time / typical - 1.0).abs() <= AGREEMENT).count();
            (is_long || agreeing >= 2).then(|| Steady {
                time: if later.len() > 2 { middle(times()) } else { typical },
                reports: ((later.len() as u64) << self.halvings).min(self.count),
                batch: first.batch,
            })
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn steps(reports: impl IntoIterator<Item = (u64, f64, u64)>) -> Steps {
        let mut steps = Steps::default();
        reports
            .into_iter()
            .for_each(|(step, time, batch)| steps.add(Report { step, time, batch: Some(batch) }));
        steps
    }

    fn pace(times: &[f64], warm_up: usize) -> Option<f64> {
        steps((1..).zip(times).map(|(step, &time)| (step, time, 8))).steady(warm_up).map(|steady| steady.time)
    }

    #[test]
    fn warm_up_is_no_steady_step() {
        assert_eq!(pace(&[9.0, 6.0, 3.0], 1), None);
        assert_eq!(pace(&[9.0, 6.0, 3.0, 3.1], 1), Some(3.1));
        assert_eq!(pace(&[52.0, 40.0, 36.0, 34.0], 5), None);
    }

    #[test]
    fn a_ramp_is_timed_at_its_last_steady_batch() {
        let ramp =
            [(1, 9.0, 8), (2, 1.0, 8), (3, 1.0, 8), (4, 1.5, 16), (5, 2.0, 16), (6, 2.0, 16), (7, 2.5, 24)];
        assert_eq!(steps(ramp).steady(1), Some(Steady { time: 2.0, reports: 2, batch: Some(16) }));
    }

    #[test]
    fn a_long_log_is_thinned_evenly() {
        let all = steps((0..200_000).flat_map(|step| [(step, 1.0 + step as f64, 8); 2]));
        assert!(all.kept.len() <= MOST_KEPT);
        assert_eq!(all.count(), 200_000);
        assert!((all.steady(1).unwrap().time - 100_000.0).abs() < 50.0);
    }
}
