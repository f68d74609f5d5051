//! The problem as the search sees it, in flat arrays. An op is one pass of one stage, for every micro-batch.
//!
//! Each op takes its micro-batches in ascending order, which loses nothing if they are alike. `I` followed at once
//! by `W` is never worse than a whole `B`, since the gradient leaves sooner. An order is then a list of ops per rank.

use std::ops::Range;

/// Picoseconds, signed so that slack can be negative.
pub(super) type Ticks = i64;

/// The time of what is not scheduled yet. Real times can be added to it without overflow.
pub(super) const NEVER: Ticks = Ticks::MAX / 2;

/// The memory that one stage's forward takes for a micro-batch of the stated size, as the executor counts it.
pub(super) const SLOT: i64 = 1_000_000_000;

/// Where a stage lies.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Home {
    pub rank: usize,
    /// The delay to and from the next stage, if that is on another rank.
    pub comm: Ticks,
}

/// What one action takes.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Cost {
    pub time: Ticks,
    /// Negative if it frees memory.
    pub memory: i64,
}

/// What an op computes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Pass {
    Forward,
    Input,
    Weight,
}

/// A dependency on the same micro-batch in another op.
#[derive(Clone, Copy, Debug)]
pub(super) struct Link {
    pub op: u32,
    pub lag: Ticks,
}

/// One pass of one stage, which every micro-batch goes through.
#[derive(Clone, Debug)]
pub(super) struct Op {
    pub stage: usize,
    pub pass: Pass,
    pub rank: usize,
    /// What it takes for the mean micro-batch.
    pub mean: Cost,
    /// What it waits for. Unused links point at a spare op whose times are all zero.
    pub inputs: [Link; 2],
    /// Who waits for it on another rank, or the spare op.
    pub outputs: [Link; 2],
}

/// One action: an op, and the start of its micro-batch's row in a table of times.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Step {
    pub op: u32,
    pub row: u32,
}

impl Step {
    pub(super) fn cell(self) -> usize {
        (self.row + self.op) as usize
    }

    /// The latest of the linked actions' entries in `table`, each with its lag.
    pub(super) fn latest(self, links: &[Link; 2], table: &[Ticks]) -> Ticks {
        let [first, second] = links.map(|link| table[(self.row + link.op) as usize] + link.lag);
        first.max(second)
    }
}

/// Each rank's actions in the order it runs them.
pub(super) type Order = Vec<Vec<Step>>;

/// The pipeline in one direction of time.
#[derive(Clone, Debug)]
pub(super) struct Flow {
    pub ops: Vec<Op>,
    /// When each rank may begin.
    pub release: Vec<Ticks>,
    /// What is added to each rank's end to give the objective.
    pub delivery: Vec<Ticks>,
    /// Laid out like a table of times. If micro-batches are alike there is one row, and the mask is zero.
    costs: Vec<Cost>,
    row_mask: u32,
}

impl Flow {
    pub(super) fn cost(&self, step: Step) -> Cost {
        self.costs[((step.row & self.row_mask) + step.op) as usize]
    }
}

/// A pipeline to schedule.
///
/// Ops `0..2 * stages` are the round trip of a micro-batch: forwards out, input gradients back.
/// The weight ops follow, each `stages` after its input op.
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
    /// Each rank's ops, ascending.
    pub ops_of: Vec<Vec<usize>>,
    /// When each op's first action can start at the earliest.
    pub first_start: Vec<Ticks>,
    /// For `F` and for `W`, the memory that the micro-batches before each one take or free in a stage.
    memory_before: [Vec<i64>; 2],
}

impl Model {
    /// `rows` has what each stage's `F`, `I` and `W` take: for each micro-batch, or once if they are alike.
    pub(super) fn new(homes: &[Home], rows: &[Vec<[Cost; 3]>], microbatches: usize, capacity: i64) -> Self {
        let ranks = homes.iter().map(|home| home.rank + 1).max().unwrap_or(0);
        let ops = unlinked_ops(homes, rows);
        let flow = |sign: i64| {
            let costs = rows.iter().flat_map(|row| {
                ops.iter().map(|op| row[op.stage][op.pass as usize]).chain([Cost::default()])
            });
            Flow {
                ops: ops.clone(),
                release: vec![0; ranks],
                delivery: vec![0; ranks],
                costs: costs.map(|cost| Cost { memory: sign * cost.memory, ..cost }).collect(),
                row_mask: if rows.len() > 1 { u32::MAX } else { 0 },
            }
        };
        let memory_before = [Pass::Forward, Pass::Weight].map(|pass| {
            let each = rows.iter().cycle().take(microbatches).map(|row| row[0][pass as usize].memory.abs());
            let sums = each.scan(0, |sum, memory| {
                *sum += memory;
                Some(*sum)
            });
            std::iter::once(0).chain(sums).collect()
        });
        let mut model = Self {
            ranks,
            stages: homes.len(),
            microbatches,
            capacity,
            ahead: flow(1),
            behind: flow(-1),
            ops_of: vec![Vec::new(); ranks],
            first_start: Vec::new(),
            memory_before,
        };
        for op in 0..model.ops().len() {
            model.ops_of[model.ahead.ops[op].rank].push(op);
            if let Some(source) = model.source(op) {
                let boundary = model.ops()[source].stage.min(model.ops()[op].stage);
                model.link(source, op, homes[boundary].comm);
            }
        }
        model.first_start = model.starts_alone(0);
        model
    }

    /// When each op would start if `batch` were the only micro-batch.
    pub(super) fn starts_alone(&self, batch: usize) -> Vec<Ticks> {
        let mut starts = vec![0; self.ops().len()];
        for (index, op) in self.ops().iter().enumerate() {
            if let Some(source) = self.source(index) {
                starts[index] = starts[source] + self.cost(source, batch).time + op.inputs[0].lag;
            }
        }
        starts
    }

    fn link(&mut self, source: usize, op: usize, comm: Ticks) {
        let remote = self.ops()[source].rank != self.ops()[op].rank;
        let lag = if remote { comm } else { 0 };
        let [back, forth] = [source, op].map(|op| Link { op: op as u32, lag });
        self.ahead.ops[op].inputs[0] = back;
        self.behind.ops[source].inputs[usize::from(op >= 2 * self.stages)] = forth;
        if remote {
            self.ahead.ops[source].outputs[0] = forth;
            self.behind.ops[op].outputs[0] = back;
        }
    }

    /// Makes the objective the longest span, plus the constant that is returned.
    ///
    /// Every rank must begin with micro-batch 0's forward, so its first start is the same in every
    /// order, and the span only gives each rank its own finishing line.
    pub(super) fn measure_spans(&mut self) -> Ticks {
        let starts = self.ops_of.iter().map(|ops| self.first_start[ops[0]]);
        let last = starts.clone().max().unwrap_or(0);
        self.ahead.delivery = starts.map(|start| last - start).collect();
        self.behind.release = self.ahead.delivery.clone();
        last
    }

    pub(super) fn ops(&self) -> &[Op] {
        &self.ahead.ops
    }

    /// Whether all micro-batches are alike.
    pub(super) fn is_even(&self) -> bool {
        self.ahead.row_mask == 0
    }

    pub(super) fn cost(&self, op: usize, batch: usize) -> Cost {
        self.ahead.cost(self.step(op, batch))
    }

    /// What these micro-batches hold in one stage from its `F` until its `I`.
    pub(super) fn size(&self, batches: Range<usize>) -> i64 {
        self.memory_before[0][batches.end] - self.memory_before[0][batches.start]
    }

    /// The latest micro-batch that cannot still wait for this `pass` of a stage, along with all after it and before
    /// `batch`, if that is to take no more than `spare` memory.
    pub(super) fn last_to_leave(&self, pass: Pass, batch: usize, spare: i64) -> Option<usize> {
        let before = &self.memory_before[usize::from(pass == Pass::Weight)];
        before[..batch].partition_point(|&earlier| before[batch] - earlier > spare).checked_sub(1)
    }

    /// The op whose result `op` consumes.
    pub(super) fn source(&self, op: usize) -> Option<usize> {
        op.checked_sub(if op < 2 * self.stages { 1 } else { self.stages })
    }

    pub(super) fn op(&self, stage: usize, pass: Pass) -> usize {
        match pass {
            Pass::Forward => stage,
            Pass::Input => 2 * self.stages - 1 - stage,
            Pass::Weight => 3 * self.stages - 1 - stage,
        }
    }

    /// The stages on `rank`, ascending. These are also its forward ops.
    pub(super) fn stages_of(&self, rank: usize) -> &[usize] {
        let ops = &self.ops_of[rank];
        &ops[..ops.len() / 3]
    }

    /// The forward and input-gradient ops of `rank`, in the order a micro-batch meets them.
    pub(super) fn trip_of(&self, rank: usize) -> &[usize] {
        &self.ops_of[rank][..2 * self.stages_of(rank).len()]
    }

    pub(super) fn weights_of(&self, rank: usize) -> &[usize] {
        &self.ops_of[rank][2 * self.stages_of(rank).len()..]
    }

    pub(super) fn actions(&self) -> usize {
        self.ops().len() * self.microbatches
    }

    fn row_length(&self) -> usize {
        self.ops().len() + 1
    }

    /// The length of a table of times.
    pub(super) fn cells(&self) -> usize {
        self.row_length() * self.microbatches
    }

    pub(super) fn step(&self, op: usize, microbatch: usize) -> Step {
        Step { op: op as u32, row: (microbatch * self.row_length()) as u32 }
    }

    pub(super) fn microbatch(&self, step: Step) -> usize {
        step.row as usize / self.row_length()
    }

    /// Makes `table` a table of times in which nothing is scheduled.
    pub(super) fn clear(&self, table: &mut Vec<Ticks>) {
        table.clear();
        table.resize(self.cells(), NEVER);
        for spare in table.iter_mut().skip(self.ops().len()).step_by(self.row_length()) {
            *spare = 0;
        }
    }

    /// How long `rank` works on the mean micro-batch.
    pub(super) fn load(&self, rank: usize) -> Ticks {
        self.ops_of[rank].iter().map(|&op| self.ops()[op].mean.time).sum()
    }

    /// The load of the busiest rank: no schedule finishes micro-batches faster than this.
    pub(super) fn period(&self) -> Ticks {
        (0..self.ranks).map(|rank| self.load(rank)).max().unwrap_or(0)
    }
}

fn unlinked_ops(homes: &[Home], rows: &[Vec<[Cost; 3]>]) -> Vec<Op> {
    let spare = [Link { op: 3 * homes.len() as u32, lag: 0 }; 2];
    let op = |pass: Pass, (stage, home): (usize, &Home)| {
        let mean = |of: fn(Cost) -> i64| {
            rows.iter().map(|row| of(row[stage][pass as usize])).sum::<i64>() / rows.len() as i64
        };
        let mean = Cost { time: mean(|cost| cost.time), memory: mean(|cost| cost.memory) };
        Op { stage, pass, rank: home.rank, mean, inputs: spare, outputs: spare }
    };
    let out = homes.iter().enumerate();
    let back = out.clone().rev();
    out.map(|stage| op(Pass::Forward, stage))
        .chain(back.clone().map(|stage| op(Pass::Input, stage)))
        .chain(back.map(|stage| op(Pass::Weight, stage)))
        .collect()
}
