use crate::support::{folder, run_in, transcript};

#[test]
fn bad_flags_are_named() {
    let flags = [
        "--pp 0",
        "--pp -4",
        "--pp 99999999999999999999",
        "--pp 2,4",
        "--forward NaN",
        "--forward 1,2,3",
        "--forward 1e300",
        "--backward 1 --weight 2",
        "--microbatches 4000000000",
        "--schedule 1b1f",
        "--schedule gpip",
        "--recompute ful",
        "--recompute selective",
        "--framework megatorn",
        "--framework deepspeed@latest",
        "--gpus 8 --dp 4000000000 --tp 4000000000 --cp 4000000000",
        "-o timeline.sgv",
        "-o missing/timeline.svg",
        "missing.toml",
    ];
    let scratch = folder(&[]);
    insta::assert_snapshot!(
        flags
            .map(|flags| transcript(&scratch, &format!("simulate --pp 4 --microbatches 8 {flags}")))
            .concat()
    );
}

#[test]
fn bad_scenarios_are_underlined() {
    let texts = [
        "[layout]\nmicrobatchs = 8\n",
        "[layuot]\npp = 4\n",
        "pp = 4\n",
        "[layout]\npp = 2.5\n",
        "[costs]\nforward = [1, -2]\n",
        "[layout]\npp = 4\npp = 2\n",
        "format = 2\n",
        "[layout]\npp =\u{a0}4\n",
    ];
    insta::assert_snapshot!(
        texts.map(|text| transcript(folder(&[("job.toml", text)]), "check job.toml")).concat()
    );
}

#[test]
fn a_failure_leaves_existing_files_alone() {
    let scratch = folder(&[("old.svg", "kept")]);
    let failing =
        ["--forward 0", "-o missing/other.svg", "--schedule shifted-critical-path --microbatches 1"];
    for flags in failing {
        assert_ne!(
            run_in(&scratch, &format!("simulate --pp 2 --microbatches 4 -o old.svg {flags}")).status,
            0
        );
        assert_eq!(std::fs::read_to_string(scratch.path().join("old.svg")).unwrap(), "kept", "{flags}");
    }
    assert_eq!(std::fs::read_dir(&scratch).unwrap().count(), 1);
}

#[test]
fn a_scenario_saved_on_windows_reads_as_the_clean_one() {
    let clean = "[layout]\npp = 4 # ranks\nmicrobatches = 8\n";
    let windows = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
    let scratch = folder(&[("clean.toml", clean), ("windows.toml", &windows)]);
    let printed = run_in(&scratch, "simulate clean.toml").stdout;
    assert!(printed.contains("33 ms"));
    assert_eq!(run_in(&scratch, "simulate windows.toml").stdout, printed);
}

#[test]
fn control_characters_do_not_reach_the_terminal() {
    let scratch = folder(&[("job.toml", "[schedule]\nname = \"\\u0007x\\ry\"\n")]);
    let printed = run_in(&scratch, "check job.toml").stderr;
    assert!(printed.contains("`\\u{7}x\\ry`"), "{printed}");
}

#[test]
fn an_input_is_never_overwritten() {
    let order = "0F0,0F1,0B0,0B1\n";
    let scratch = folder(&[("mine.csv", order)]);
    let outcome = run_in(&scratch, "compare mine.csv -o ./mine.csv");
    assert!(outcome.status == 2 && outcome.stderr.contains("would overwrite an input"), "{outcome:?}");
    assert_eq!(std::fs::read_to_string(scratch.path().join("mine.csv")).unwrap(), order);
}
