//! A measured run, and what the model makes of it.

use std::sync::Arc;

use pipeplan_core::{Executor, Schedule};
use pipeplan_cost::{Constants, Estimator, Partition, Prediction, Workload};
use serde::Deserialize;
use serde_json::{Map, Value};

/// One line of the file.
#[derive(Deserialize)]
pub(crate) struct Row {
    pub(crate) id: String,
    pub(crate) group: String,
    /// A scenario's tables.
    pub(crate) scenario: Map<String, Value>,
    pub(crate) step_time_s: Option<f64>,
    pub(crate) peak_memory_gib: Option<f64>,
    pub(crate) out_of_memory: bool,
}

pub(crate) struct Run {
    pub(crate) row: Row,
    pub(crate) workload: Workload,
    pub(crate) partition: Partition,
    pub(crate) schedule: Arc<Schedule>,
}

impl Run {
    /// Who measured it: `vtrain_multi` and `vtrain_single` are one source.
    pub(crate) fn source(&self) -> &str {
        self.row.group.split('_').next().unwrap_or_default()
    }

    pub(crate) fn predict(&self, constants: &Constants) -> Prediction {
        let estimator = Estimator::with_constants(&self.workload, constants);
        let pipeline = estimator.pipeline(&self.partition);
        let summary = Executor::new().summary(&self.schedule, &pipeline.costs());
        pipeline.predict(&summary.expect("the schedule ran when it was read"))
    }

    /// Predicted over measured step time.
    pub(crate) fn time_ratio(&self, constants: &Constants) -> Option<f64> {
        let measured = self.row.step_time_s?;
        Some(self.predict(constants).step_time.as_ms() / 1e3 / measured)
    }

    pub(crate) fn peak_gib(&self, constants: &Constants) -> f64 {
        self.predict(constants).peak_bytes().0 as f64 / f64::from(1 << 30)
    }
}

/// The items under each key, in the order in which the keys first appear.
pub(crate) fn grouped<T, K: PartialEq>(
    items: impl IntoIterator<Item = T>,
    key: impl Fn(&T) -> K,
) -> Vec<(K, Vec<T>)> {
    let mut groups: Vec<(K, Vec<T>)> = Vec::new();
    for item in items {
        let key = key(&item);
        match groups.iter_mut().find(|(held, _)| *held == key) {
            Some((_, members)) => members.push(item),
            None => groups.push((key, vec![item])),
        }
    }
    groups
}
