//! `calibrate`. The runs are simulated on a cluster whose factors are known.

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{folder, json_in, run_in};

const TRUTH: &str = "[calibration]\nversion = 1\ngpu = 'h100'\n";

/// GPUs, tp, the sequence length and the global batch.
const JOBS: [[u32; 4]; 5] =
    [[8, 2, 4096, 64], [32, 2, 4096, 16], [8, 8, 2048, 32], [16, 4, 8192, 32], [64, 4, 2048, 32]];

fn job([gpus, tp, seq, batch]: [u32; 4]) -> String {
    format!(
        "[model]\npreset = 'llama3-8b'\nseq = {seq}\n[cluster]\ngpu = 'h100'\n[training]\nzero_stage = 1\n\
         [layout]\ngpus = {gpus}\ntp = {tp}\npp = 1\nmicro_batch = 1\nglobal_batch = {batch}\n"
    )
}

fn write(scratch: &TempDir, name: &str, text: &str) {
    std::fs::write(scratch.path().join(name), text).unwrap();
}

fn step_ms(scratch: &TempDir, files: &str) -> f64 {
    json_in(scratch, &format!("simulate {files}"))["step_time_ms"].as_f64().unwrap()
}

/// Writes a job as it would be measured on the true cluster, if it were disturbed by this factor.
fn measure(scratch: &TempDir, name: &str, index: usize, disturbed: f64) {
    write(scratch, name, &job(JOBS[index]));
    let ms = disturbed * step_ms(scratch, &format!("{name} truth.toml"));
    write(scratch, name, &format!("{}[measured]\nstep_time_ms = {ms}\n", job(JOBS[index])));
}

/// `0.toml` to `4.toml`, on a cluster with these factors.
fn cluster(factors: &str) -> TempDir {
    let scratch = folder(&[("truth.toml", &format!("{TRUTH}{factors}"))]);
    (0..JOBS.len()).for_each(|index| measure(&scratch, &format!("{index}.toml"), index, 1.0));
    scratch
}

fn factor<'d>(document: &'d Value, name: &str) -> &'d Value {
    document["factors"].as_array().unwrap().iter().find(|factor| factor["name"] == name).unwrap()
}

fn assert_near(got: f64, wanted: f64, tolerance: f64) {
    assert!((got / wanted - 1.0).abs() < tolerance, "{got} is not {wanted}");
}

#[test]
fn one_run_gives_the_pace_and_names_the_next() {
    let scratch = cluster("overall = 1.3");
    assert_near(step_ms(&scratch, "3.toml truth.toml") / step_ms(&scratch, "3.toml"), 1.3, 0.01);
    let document = json_in(&scratch, "calibrate 0.toml -o cluster.toml");
    assert_eq!(
        (&factor(&document, "network")["evidence"], &document["runs"][0]["error_left_out"]),
        (&json!("unused"), &Value::Null)
    );
    assert_eq!(document["next_run"]["like"], "0.toml");
    assert_near(step_ms(&scratch, "3.toml cluster.toml"), step_ms(&scratch, "3.toml truth.toml"), 0.03);
}

#[test]
fn a_slow_network_is_told_from_slow_gpus() {
    for slow in [2.0, 12.0] {
        let scratch = cluster(&format!("network = {slow}"));
        let document = json_in(&scratch, "calibrate 0.toml 1.toml 2.toml 3.toml -o cluster.toml");
        assert_eq!(factor(&document, "network")["evidence"], "learnt");
        assert_near(factor(&document, "overall")["value"].as_f64().unwrap(), 1.0, 0.1);
        assert_near(step_ms(&scratch, "4.toml cluster.toml"), step_ms(&scratch, "4.toml truth.toml"), 0.08);
    }
}

#[test]
fn every_verb_takes_it_and_ranges_narrow() {
    let scratch = cluster("overall = 1.3");
    run_in(&scratch, "calibrate 0.toml 1.toml 2.toml 3.toml -o cluster.toml");
    let width = |files: &str| {
        let range = &json_in(&scratch, &format!("simulate {files}"))["step_time_range_ms"];
        range[1].as_f64().unwrap() / range[0].as_f64().unwrap()
    };
    assert!(width("4.toml cluster.toml") < width("4.toml"));
    let experts = "4.toml --model mixtral-8x7b --ep 8";
    assert_near(width(&format!("{experts} cluster.toml")), width(experts), 1e-6);
    let verbs = [
        ("compare --pp 2 --schedule 1f1b,gpipe", "/results/0/step_time_ms"),
        ("optimize --pp 2 --effort 0", "/step_time_ms"),
        ("plan --recompute none", "/candidates/0/step_time_ms"),
    ];
    for (verb, field) in verbs {
        let ms = |files: &str| {
            json_in(&scratch, &format!("{verb} {files}")).pointer(field).and_then(Value::as_f64).expect(verb)
        };
        assert_near(ms("4.toml cluster.toml") / ms("4.toml"), 1.3, 0.03);
    }
    let without_gpu = job(JOBS[4]).replace("gpu = 'h100'", "");
    write(&scratch, "anywhere.toml", &without_gpu);
    assert_eq!(step_ms(&scratch, "anywhere.toml cluster.toml"), step_ms(&scratch, "4.toml cluster.toml"));
}

#[test]
fn contradictory_runs_are_named() {
    let scratch = cluster("");
    measure(&scratch, "again.toml", 0, 1.25);
    let two = run_in(&scratch, "calibrate 0.toml again.toml -o cluster.toml");
    assert!(
        two.status == 2 && two.stderr.contains("0.toml and again.toml contradict each other"),
        "{}",
        two.stderr
    );
    assert!(!scratch.path().join("cluster.toml").exists());
    let document = json_in(&scratch, "calibrate again.toml 0.toml 3.toml -o cluster.toml");
    assert_eq!(document["runs"][0]["contradicts"], "0.toml");
    assert_near(step_ms(&scratch, "0.toml cluster.toml"), step_ms(&scratch, "0.toml"), 0.01);
}

#[test]
fn what_cannot_be_learnt_or_used_is_refused() {
    let scratch = cluster("");
    write(&scratch, "bare.toml", &job(JOBS[0]));
    write(&scratch, "h200.toml", &(job(JOBS[0]).replace("h100", "h200") + "[measured]\nstep_time_ms = 4000"));
    write(&scratch, "later.toml", "[calibration]\nversion = 2\nnovelty = 1\n");
    write(&scratch, "absurd.toml", &format!("{TRUTH}overall = 1e30"));
    measure(&scratch, "seconds.toml", 0, 1e-3);
    for (line, cause) in [
        ("calibrate --gpu h100", "from 1 to 256 runs"),
        ("calibrate 0.toml bare.toml", "bare.toml has no measured step"),
        ("calibrate 0.toml h200.toml", "0.toml ran on h100, and h200.toml on h200"),
        ("calibrate seconds.toml", "faster than the GPUs' peak allows"),
        ("calibrate 0.toml 1.toml --measured-step-time-ms 5", "would go for all 2 runs"),
        ("calibrate 0.toml 1.toml -o 1.toml", "would overwrite an input"),
        ("check h200.toml truth.toml", "learnt on h100, and this job runs on h200"),
        ("plan h200.toml truth.toml", "learnt on h100, and this job runs on h200"),
        ("check 0.toml later.toml", "calibrations of version 1, not `2`"),
        ("check 0.toml absurd.toml", "must be from 0.01 to 100"),
    ] {
        let outcome = run_in(&scratch, line);
        assert!(outcome.status == 2 && outcome.stderr.contains(cause), "{line}: {}", outcome.stderr);
    }
}

#[test]
fn logs_and_folders_of_traces_are_runs() {
    let scratch = folder(&[("train.log", include_str!("../../scenarios/logs/train.log"))]);
    let logged = json_in(&scratch, "calibrate train.log --gpu h100 --gpus-per-node 4 -o cluster.toml");
    assert!(logged["runs"][0]["error_after"].as_f64().unwrap().abs() < 0.01);
    assert_near(step_ms(&scratch, "train.log cluster.toml"), 11208.7, 0.01);

    std::fs::create_dir(scratch.path().join("traced")).unwrap();
    write(&scratch, "traced/spans.csv", include_str!("../../scenarios/spans.csv"));
    write(
        &scratch,
        "traced/job.toml",
        "model = { preset = 'llama3-8b', seq = 4096 }\nlayout = { gpus = 8, micro_batch = 1 }\n",
    );
    let traced = json_in(&scratch, "calibrate traced --gpu h100 -o traced.toml");
    assert_near(traced["runs"][0]["step_time_ms"].as_f64().unwrap(), 1635.94, 1e-4);
    let simulated = json_in(&scratch, "simulate traced traced/job.toml traced.toml --gpu h100");
    assert_near(simulated["performance"]["pipeline_time_ms"].as_f64().unwrap(), 1635.94, 0.02);
}

#[test]
fn memory_beyond_the_prediction_is_set_aside() {
    let scratch = cluster("");
    let memory = |files: &str, field: &str| {
        json_in(&scratch, &format!("check {files}"))["memory"][field].as_f64().unwrap() / f64::from(1 << 30)
    };
    let run = std::fs::read_to_string(scratch.path().join("0.toml")).unwrap();
    write(
        &scratch,
        "full.toml",
        &format!("{run}peak_memory_gib = {}\n", memory("0.toml", "peak_bytes") + 5.95),
    );
    assert_eq!(json_in(&scratch, "calibrate full.toml -o cluster.toml")["extra_memory_gib"], 6.0);
    assert_near(memory("0.toml", "usable_bytes") - memory("0.toml cluster.toml", "usable_bytes"), 6.0, 1e-6);
}
