use std::process::Command;

use crate::support::{ROOT, folder, json, run, run_in, transcript};

#[test]
fn a_ranked_table_keeps_what_cannot_run() {
    insta::assert_snapshot!(transcript(ROOT, "compare --framework merak --pp 4 --microbatches 3,8"));
}

#[test]
fn each_row_is_what_simulate_gives() {
    let comparison =
        json("compare --pp 2,4 --microbatches 8,12 --schedule gpipe,interleaved,zb-h1 --chunks 3 --comm 0.1");
    let rows = comparison["results"].as_array().unwrap();
    assert_eq!(rows.len(), 12);
    for row in rows {
        let (name, layout) = (row["schedule"].as_str().unwrap(), &row["layout"]);
        let chunks = if name == "interleaved" { 3 } else { 1 };
        let flags =
            format!("--pp {} --microbatches {} --chunks {chunks}", layout["pp"], layout["microbatches"]);
        let mut alone = json(&format!("simulate --schedule {name} {flags} --comm 0.1"));
        alone["at"] = serde_json::json!({"pp": layout["pp"], "microbatches": layout["microbatches"]});
        assert_eq!(*row, alone);
    }
    for point in rows.chunks(3) {
        assert!(point.iter().map(|row| row["step_time_ms"].as_f64().unwrap()).is_sorted());
    }
}

#[test]
fn every_row_gets_the_same_recomputation() {
    let rows = json("compare --pp 4 --microbatches 8 --schedule 1f1b,early-recompute")["results"].clone();
    assert_eq!([&rows[0]["step_time_ms"], &rows[1]["step_time_ms"]], [41.0, 44.0]);
}

#[test]
fn a_row_whose_costs_do_not_suit_it_is_kept() {
    let rows =
        json("compare --pp 2 --microbatches 4 --schedule 1f1b,interleaved --forward 1,1,1,2")["results"]
            .clone();
    assert_eq!([&rows[0]["schedule"], &rows[1]["findings"][0]["rule"]], ["interleaved", "not-simulated"]);
}

#[test]
fn it_fails_only_if_no_row_runs() {
    assert_eq!(run("compare --pp 3 --microbatches 8 --schedule dualpipe").status, 1);
}

#[test]
fn the_bytes_do_not_depend_on_the_threads() {
    let print = |threads: &str| {
        let line = "compare --pp 2,3,4 --microbatches 4,6,8 --format json".split(' ');
        Command::new(env!("CARGO_BIN_EXE_pipeplan"))
            .args(line)
            .env("RAYON_NUM_THREADS", threads)
            .output()
            .unwrap()
            .stdout
    };
    let single = print("1");
    assert!(single.len() > 10_000 && single == print("5"));
}

#[test]
fn tables_and_pictures() {
    let scratch = folder(&[]);
    let read = |name: &str| std::fs::read_to_string(scratch.path().join(name)).unwrap();
    run_in(
        &scratch,
        "compare --framework pytorch --pp 4 --microbatches 2,8 --schedule gpipe,1f1b -o a.md -o a.csv -o sweep.svg",
    );
    insta::assert_snapshot!(read("a.md") + "\n" + &read("a.csv"));
    assert!(read("sweep.svg").contains("step time (ms)"));
    run_in(&scratch, "compare --pp 4 --microbatches 8 --schedule gpipe,1f1b -o point.svg");
    assert_eq!(read("point.svg").matches("<title>0F0").count(), 2);
}

#[test]
fn one_chunk_gives_a_frameworks_plain_schedule_once() {
    let report = json("compare scenarios/megatron/llama3-70b.slurm --chunks 1,2");
    let rows = report["results"].as_array().unwrap().iter();
    assert_eq!(rows.filter(|row| row["schedule"] == "1f1b").count(), 1);
}
