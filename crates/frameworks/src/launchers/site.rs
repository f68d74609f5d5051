//! Where a command runs and how often, as the launchers around it have decided.

use std::collections::BTreeMap;

use pipeplan_diagnostics::Missing;
use pipeplan_shell::Text;

use super::request::Request;
use super::setting::{Count, Known, Setting};

pub(super) const VISIBLE_DEVICES: &str = "CUDA_VISIBLE_DEVICES";

/// The copies of one command that srun or mpirun starts.
#[derive(Clone, Debug)]
pub(super) struct Step {
    pub(super) by: &'static str,
    pub(super) tasks: Known,
    pub(super) nodes: Option<Count>,
    /// So many at least run on one node.
    pub(super) on_a_node: Option<Count>,
    /// Whether each is given GPUs of its own.
    pub(super) binds_gpus: bool,
    /// The words that it starts, which are the same for every task.
    pub(super) command: Vec<Text>,
    /// Why they are more than the step's own options suggest.
    pub(super) note: Option<String>,
}

#[derive(Clone, Debug, Default)]
pub(super) enum Copies {
    /// The user starts the script on each node.
    #[default]
    ByHand,
    /// One, on the first node of an allocation.
    Batch,
    Step(Box<Step>),
    Unknown,
}

/// The processes of one job.
#[derive(Clone, Debug)]
pub(super) struct Processes {
    pub(super) total: Count,
    pub(super) per_node: Option<u64>,
}

impl Processes {
    pub(super) fn in_all(total: Known) -> Result<Self, Missing> {
        total.map(|total| Self { total, per_node: None })
    }

    pub(super) fn on_each(each: &Known, nodes: &Known) -> Result<Self, Missing> {
        let (each, nodes) = (each.as_ref()?, nodes.as_ref()?);
        Ok(Self { total: each.times(nodes.value), per_node: Some(each.value) })
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Site {
    pub(super) allocation: Option<Request>,
    pub(super) copies: Copies,
    /// The GPUs that the scheduler lets one copy see.
    pub(super) gpus_in_sight: Option<Count>,
    /// The GPUs that it gives to all copies together.
    pub(super) gpus_in_all: Option<Count>,
    /// What the innermost launcher so far starts.
    pub(super) processes: Option<Result<Processes, Missing>>,
    /// The variables that this launcher sets.
    pub(super) variables: Vec<(&'static str, Option<Text>)>,
}

/// The number of GPUs in a list such as `0,1`. An empty list is a run without GPUs, which has no bound.
pub(super) fn listed(devices: &Setting) -> Option<Known> {
    let Some(list) = devices.value.known() else { return Some(Err(devices.missing())) };
    let ids = list.split(',').map(str::trim).take_while(|id| !id.is_empty() && !id.starts_with('-'));
    Some(ids.count() as u64).filter(|&count| count > 0).map(|count| Ok(devices.with(count)))
}

/// The GPUs that the script itself has made visible.
pub(super) fn visible(environment: &BTreeMap<String, Text>) -> Option<Known> {
    listed(&Setting::variable(VISIBLE_DEVICES, environment.get(VISIBLE_DEVICES)?))
}
