//! `calibrate`: how does this cluster differ from the defaults?

mod next;
mod runs;

use pipeplan_cost::Factor;
use pipeplan_cost::calibrate::{Contradiction, Learnt, learn};
use pipeplan_diagnostics::Refusal;
use pipeplan_diagnostics::words::{figure, list};
use pipeplan_evaluate::{Verdict, in_gib};
use pipeplan_frameworks::Inputs;
use pipeplan_job::{CALIBRATION_VERSION, FORMAT, Key, Table};
use pipeplan_report::{CalibratedRun, Calibration, Evidence, LearntFactor, Sources};

use self::runs::MeasuredJob;

const MOST_RUNS: usize = 256;
/// A factor is learnt if the runs leave less than this share of its uncertainty.
const LEARNT: f64 = 0.8;
/// A kind of work with less of each run's time than this plays no part in them.
const UNUSED: f64 = 0.01;

/// Fits the cost model to measured runs. Each file or folder of the inputs is one run, and the settings go for all.
pub fn calibrate(inputs: &Inputs) -> Result<Calibration, Refusal> {
    let (runs, sources) = read_all(inputs)?;
    let timed: Vec<&MeasuredJob> = runs.iter().filter(|run| run.step_ms.is_some()).collect();
    if timed.is_empty() {
        return Err(Refusal::new("every run ran out of memory before it had a steady step")
            .help("add a run that trains".to_owned()));
    }
    let samples: Vec<_> =
        timed.iter().filter_map(|run| Some((run.timed.clone(), run.step_ms? / run.unevenness))).collect();
    let learnt =
        learn(&samples).map_err(|Contradiction(one, other)| contradiction(timed[one], timed[other]))?;
    let used: Vec<&MeasuredJob> = timed
        .iter()
        .zip(&learnt.runs)
        .filter(|(_, outcome)| outcome.contradicts.is_none())
        .map(|(run, _)| *run)
        .collect();
    let mut kinds: Vec<&str> = used.iter().map(|run| run.timed.workload.kind().name()).collect();
    kinds.sort_unstable();
    kinds.dedup();
    let cluster = |key: Key| {
        let mut values = runs.iter().map(|run| run.job.field(key).value().ok().flatten());
        values.next().flatten().filter(|first| values.all(|value| value.as_ref() == Some(first)))?.to()
    };
    let mut outcomes = learnt.runs.iter();
    let row = |run: &MeasuredJob| {
        let outcome = run.step_ms.and_then(|_| outcomes.next());
        let error = |ms: f64| Some(ms * run.unevenness / run.step_ms? - 1.0);
        CalibratedRun {
            name: run.name.clone(),
            job: describe(run),
            step_time_ms: run.step_ms,
            error_before: outcome.and_then(|outcome| error(outcome.before)),
            error_after: outcome.and_then(|outcome| error(outcome.after)),
            error_left_out: outcome.and_then(|outcome| error(outcome.left_out?)),
            contradicts: outcome.and_then(|outcome| Some(timed[outcome.contradicts?].name.clone())),
            peak_memory_bytes: run.peak_bytes,
            predicted_peak_bytes: run.predicted_peak_bytes,
            out_of_memory: run.out_of_memory,
            unmodelled: run.unmodelled.clone(),
        }
    };
    Ok(Calibration {
        format: FORMAT,
        verdict: Verdict::Runs,
        version: CALIBRATION_VERSION,
        gpu: runs[0].gpu.clone(),
        gpus_per_node: cluster(Key::GpusPerNode),
        network_gbps: cluster(Key::NetworkGbps),
        runs: runs.iter().map(row).collect(),
        factors: factors(&learnt),
        extra_memory_gib: extra_memory_gib(&runs),
        error: learnt.error,
        kinds,
        next_run: next::best(&used, &learnt),
        sources,
    })
}

fn read_all(inputs: &Inputs) -> Result<(Vec<MeasuredJob>, Sources), Refusal> {
    let count = inputs.files.len();
    if !(1..=MOST_RUNS).contains(&count) {
        return Err(Refusal::new(format!("a calibration takes from 1 to {MOST_RUNS} runs, not {count}"))
            .help("give a log, a folder, or a scenario with [measured] for each".to_owned()));
    }
    if let Some((key, _)) =
        inputs.settings.iter().find(|(key, _)| key.table() == Table::Measured && count > 1)
    {
        return Err(Refusal::new(format!("{} would go for all {count} runs", key.flag()))
            .help("put it under [measured] in the scenario of its run".to_owned()));
    }
    let (mut runs, mut all) = (Vec::<MeasuredJob>::new(), Sources::default());
    for path in &inputs.files {
        let (run, sources) = runs::read(inputs, path)?;
        if let Some(first) = runs.first().filter(|first| first.gpu != run.gpu) {
            return Err(Refusal::new(format!(
                "{} ran on {}, and {} on {}",
                first.name, first.gpu, run.name, run.gpu
            ))
            .help("a calibration is for one GPU, so make one for each".to_owned()));
        }
        runs.push(run);
        all.paths.extend(sources.paths);
        all.secrets.extend(sources.secrets);
    }
    Ok((runs, all))
}

fn contradiction(one: &MeasuredJob, other: &MeasuredJob) -> Refusal {
    let against = |run: &MeasuredJob| {
        let (ms, predicted) = (
            run.step_ms.unwrap_or_default(),
            run.unevenness * run.timed.ms_under(run.timed.workload.constants()),
        );
        let unmodelled = (!run.unmodelled.is_empty())
            .then(|| format!(" that leaves out {}", list(&run.unmodelled, "and")));
        format!(
            "{} took {} ms, {:.2} times a prediction{}",
            run.name,
            figure(ms),
            ms / predicted,
            unmodelled.unwrap_or(" with the defaults".into())
        )
    };
    Refusal::new(format!("{} and {} contradict each other", one.name, other.name))
        .help(against(one))
        .help(against(other))
        .help("no cluster explains both, so leave out the one that was disturbed, or add runs that decide between them".to_owned())
}

fn factors(learnt: &Learnt) -> Vec<LearntFactor> {
    let one = |(index, factor): (usize, Factor)| {
        let mut used = learnt.runs.iter().filter(|run| run.contradicts.is_none());
        let evidence = if learnt.doubt.of_factor(index) < LEARNT * learnt.doubt_before.of_factor(index) {
            Evidence::Learnt
        } else if used.all(|run| run.shares[index] < UNUSED) {
            Evidence::Unused
        } else {
            Evidence::Entangled
        };
        let value = (learnt.factors[index] * 1e3).round() / 1e3;
        LearntFactor { name: factor.key.scenario_name(), label: factor.label, value, evidence }
    };
    Factor::ALL.into_iter().enumerate().map(one).collect()
}

/// The most that any run needed beyond its predicted range. A run that needed less proves nothing, since its log may
/// lack the fullest rank.
fn extra_memory_gib(runs: &[MeasuredJob]) -> f64 {
    let extra = |run: &MeasuredJob| {
        let [_, high] = run.timed.workload.memory_accuracy().range(run.predicted_peak_bytes as f64);
        Some(run.peak_bytes.filter(|&peak| peak as f64 > high)? - run.predicted_peak_bytes)
    };
    (10.0 * in_gib(runs.iter().filter_map(extra).max().unwrap_or(0))).ceil() / 10.0
}

/// `layers 32, hidden 4096, seq 8192, gpus 16, ...`
fn describe(run: &MeasuredJob) -> String {
    use Key::{Cp, Ep, GlobalBatch, Gpus, Hidden, Layers, MicroBatch, Pp, Seq, Tp};
    let named = |key: Key| {
        let value =
            run.job.count(key).get().filter(|&value| value > 1 || ![Tp, Pp, Cp, Ep].contains(&key))?;
        Some(format!("{} {value}", key.name()))
    };
    [Layers, Hidden, Seq, Gpus, Tp, Pp, Cp, Ep, MicroBatch, GlobalBatch]
        .into_iter()
        .filter_map(named)
        .collect::<Vec<_>>()
        .join(", ")
}
