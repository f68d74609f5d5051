//! The problem as the search sees it: lanes of identical actions, in flat arrays.
//!
//! Two facts shrink the search without losing the optimum. Micro-batches are alike, so each
//! stage may take them in ascending order; and `I` followed at once by `W` is never worse than a
//! whole `B`, since the gradient leaves sooner. An order is then a list of lanes per rank.

/// Picoseconds, signed so that slack can be negative.
pub(super) type Ticks = i64;

/// The time of what is not scheduled yet. Real times can be added to it without overflow.
pub(super) const NEVER: Ticks = Ticks::MAX / 2;

/// The memory that one stage's forward takes. The executor counts in the same parts, so they round alike.
pub(super) const SLOT: i64 = 1_000_000_000;

/// One stage's place and times.
#[derive(Clone, Copy, Debug)]
pub(super) struct StageTimes {
    pub rank: usize,
    pub forward: Ticks,
    pub input: Ticks,
    pub weight: Ticks,
    /// The delay to and from the next stage, if that is on another rank.
    pub comm: Ticks,
}

/// What a lane computes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Pass {
    Forward,
    Input,
    Weight,
}

/// A dependency on the same micro-batch in another lane.
#[derive(Clone, Copy, Debug)]
pub(super) struct Link {
    pub lane: u32,
    pub lag: Ticks,
}

/// One pass of one stage, which every micro-batch goes through.
#[derive(Clone, Debug)]
pub(super) struct Lane {
    pub stage: usize,
    pub pass: Pass,
    pub rank: usize,
    pub time: Ticks,
    pub memory: i64,
    /// What it waits for. Unused links point at a spare lane whose times are all zero.
    pub inputs: [Link; 2],
    /// Who waits for it on another rank, or the spare lane.
    pub outputs: [Link; 2],
}

/// One action: a lane, and the start of its micro-batch's row in a table of times.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Step {
    pub lane: u32,
    pub row: u32,
}

impl Step {
    pub(super) fn cell(self) -> usize {
        (self.row + self.lane) as usize
    }

    /// The latest of the linked actions' entries in `table`, each with its lag.
    pub(super) fn latest(self, links: &[Link; 2], table: &[Ticks]) -> Ticks {
        let [first, second] = links.map(|link| table[(self.row + link.lane) as usize] + link.lag);
        first.max(second)
    }
}

/// Each rank's actions in the order it runs them.
pub(super) type Order = Vec<Vec<Step>>;

/// The pipeline in one direction of time.
#[derive(Clone, Debug)]
pub(super) struct Flow {
    pub lanes: Vec<Lane>,
    /// When each rank may begin.
    pub release: Vec<Ticks>,
    /// What is added to each rank's end to give the objective.
    pub delivery: Vec<Ticks>,
}

/// A pipeline to schedule.
///
/// Lanes `0..2 * stages` are the round trip of a micro-batch: forwards out, input gradients back.
/// The weight lanes follow, each `stages` after its input lane.
#[derive(Clone, Debug)]
pub(super) struct Model {
    pub ranks: usize,
    pub stages: usize,
    pub microbatches: usize,
    /// The most memory that a rank may hold.
    pub capacity: i64,
    pub ahead: Flow,
    /// The mirror image: time runs backwards, `W` takes memory and `F` frees it.
    pub behind: Flow,
    /// Each rank's lanes, ascending.
    pub lanes_of: Vec<Vec<usize>>,
    /// When each lane's first action can start at the earliest.
    pub first_start: Vec<Ticks>,
}

impl Model {
    /// `weight_memory` is the part of a [`SLOT`] that is still held between `I` and `W`.
    pub(super) fn new(stages: &[StageTimes], microbatches: usize, capacity: i64, weight_memory: i64) -> Self {
        let ranks = stages.iter().map(|stage| stage.rank + 1).max().unwrap_or(0);
        let lanes = unlinked_lanes(stages, weight_memory);
        let flow = |lanes| Flow { lanes, release: vec![0; ranks], delivery: vec![0; ranks] };
        let mirrored = lanes.iter().map(|lane| Lane { memory: -lane.memory, ..lane.clone() });
        let mut model = Self {
            ranks,
            stages: stages.len(),
            microbatches,
            capacity,
            behind: flow(mirrored.collect()),
            lanes_of: vec![Vec::new(); ranks],
            first_start: vec![0; lanes.len()],
            ahead: flow(lanes),
        };
        for lane in 0..model.lanes().len() {
            model.lanes_of[model.ahead.lanes[lane].rank].push(lane);
            if let Some(source) = model.source(lane) {
                let boundary = model.lanes()[source].stage.min(model.lanes()[lane].stage);
                model.link(source, lane, stages[boundary].comm);
            }
        }
        model
    }

    fn link(&mut self, source: usize, lane: usize, comm: Ticks) {
        let remote = self.lanes()[source].rank != self.lanes()[lane].rank;
        let lag = if remote { comm } else { 0 };
        let [back, forth] = [source, lane].map(|lane| Link { lane: lane as u32, lag });
        self.first_start[lane] = self.first_start[source] + self.lanes()[source].time + lag;
        self.ahead.lanes[lane].inputs[0] = back;
        self.behind.lanes[source].inputs[usize::from(lane >= 2 * self.stages)] = forth;
        if remote {
            self.ahead.lanes[source].outputs[0] = forth;
            self.behind.lanes[lane].outputs[0] = back;
        }
    }

    /// Makes the objective the longest span, plus the constant that is returned.
    ///
    /// Every rank must begin with micro-batch 0's forward, so its first start is the same in every
    /// order, and the span only gives each rank its own finishing line.
    pub(super) fn measure_spans(&mut self) -> Ticks {
        let starts = self.lanes_of.iter().map(|lanes| self.first_start[lanes[0]]);
        let last = starts.clone().max().unwrap_or(0);
        self.ahead.delivery = starts.map(|start| last - start).collect();
        self.behind.release = self.ahead.delivery.clone();
        last
    }

    pub(super) fn lanes(&self) -> &[Lane] {
        &self.ahead.lanes
    }

    /// The lane whose result `lane` consumes.
    pub(super) fn source(&self, lane: usize) -> Option<usize> {
        lane.checked_sub(if lane < 2 * self.stages { 1 } else { self.stages })
    }

    pub(super) fn lane(&self, stage: usize, pass: Pass) -> usize {
        match pass {
            Pass::Forward => stage,
            Pass::Input => 2 * self.stages - 1 - stage,
            Pass::Weight => 3 * self.stages - 1 - stage,
        }
    }

    /// The stages on `rank`, ascending. These are also its forward lanes.
    pub(super) fn stages_of(&self, rank: usize) -> &[usize] {
        let lanes = &self.lanes_of[rank];
        &lanes[..lanes.len() / 3]
    }

    /// The forward and input-gradient lanes of `rank`, in the order a micro-batch meets them.
    pub(super) fn trip_of(&self, rank: usize) -> &[usize] {
        &self.lanes_of[rank][..2 * self.stages_of(rank).len()]
    }

    pub(super) fn weights_of(&self, rank: usize) -> &[usize] {
        &self.lanes_of[rank][2 * self.stages_of(rank).len()..]
    }

    pub(super) fn actions(&self) -> usize {
        self.lanes().len() * self.microbatches
    }

    fn row_length(&self) -> usize {
        self.lanes().len() + 1
    }

    pub(super) fn step(&self, lane: usize, microbatch: usize) -> Step {
        Step { lane: lane as u32, row: (microbatch * self.row_length()) as u32 }
    }

    pub(super) fn microbatch(&self, step: Step) -> usize {
        step.row as usize / self.row_length()
    }

    /// Makes `table` a table of times in which nothing is scheduled.
    pub(super) fn clear(&self, table: &mut Vec<Ticks>) {
        table.clear();
        table.resize(self.row_length() * self.microbatches, NEVER);
        for spare in table.iter_mut().skip(self.lanes().len()).step_by(self.row_length()) {
            *spare = 0;
        }
    }

    /// How long `rank` works on one micro-batch.
    pub(super) fn load(&self, rank: usize) -> Ticks {
        self.lanes_of[rank].iter().map(|&lane| self.lanes()[lane].time).sum()
    }

    /// The load of the busiest rank: no schedule finishes micro-batches faster than this.
    pub(super) fn period(&self) -> Ticks {
        (0..self.ranks).map(|rank| self.load(rank)).max().unwrap_or(0)
    }
}

fn unlinked_lanes(stages: &[StageTimes], weight_memory: i64) -> Vec<Lane> {
    let spare = [Link { lane: 3 * stages.len() as u32, lag: 0 }; 2];
    let lane = |pass, (stage, times): (usize, &StageTimes)| {
        let (time, memory) = match pass {
            Pass::Forward => (times.forward, SLOT),
            Pass::Input => (times.input, weight_memory - SLOT),
            Pass::Weight => (times.weight, -weight_memory),
        };
        Lane { stage, pass, rank: times.rank, time, memory, inputs: spare, outputs: spare }
    };
    let out = stages.iter().enumerate();
    let back = out.clone().rev();
    out.map(|stage| lane(Pass::Forward, stage))
        .chain(back.clone().map(|stage| lane(Pass::Input, stage)))
        .chain(back.map(|stage| lane(Pass::Weight, stage)))
        .collect()
}
