//! Merak's command, script and log.

use serde_json::Value;

use crate::support::{errors, folder, json, json_in};

fn check(call: &str, arguments: &str, flags: &str) -> Value {
    let script = format!("import Merak\npp, tp, dp = 4, 1, 2\n{call}\n");
    let launch = format!("torchrun --nproc_per_node 8 train.py {arguments}\n");
    json_in(folder(&[("train.py", &script), ("go.sh", &launch)]), &format!("check go.sh {flags}"))
}

#[test]
fn shared_rules_and_old_names_get_fixes_in_meraks_words() {
    let init = "Merak.init(pp, tp, dp)";
    for (call, arguments, rule) in [
        ("Merak.init(pp, 2, dp)", "", "world-product"),
        ("Merak.init(pp, tp, dp, sp=2)", "", "world-product"),
        (init, "--train_schedule 1F1B", "schedule-name"),
        (
            init,
            "--train_schedule full_critical_path_1f1b --gradient_accumulation_steps 4",
            "checkpoint-ratio",
        ),
    ] {
        let report = check(call, arguments, "");
        assert_eq!(errors(&report), [rule], "{call} {arguments}");
        assert_eq!(report["findings"][0]["fixes"][0]["valid"], true, "{report:#}");
    }
}

#[test]
fn the_engine_of_2022_demands_less() {
    let shifted = |accum: u32, release: &str| {
        let arguments =
            format!("--train_schedule shifted_critical_path --gradient_accumulation_steps {accum}");
        check("Merak.init(2, 2, 2)", &arguments, &format!("--framework merak@{release}"))
    };
    assert_eq!(errors(&shifted(3, "2026")), ["checkpoint-ratio", "too-few-microbatches"]);
    assert_eq!(shifted(3, "2022")["valid"], true);
    assert_eq!(shifted(2, "2022")["valid"], false);
}

#[test]
fn the_order_of_the_readme_swaps_dp_and_pp() {
    let swapped = check("Merak.init(dp, tp, pp)", "", "");
    assert_eq!(
        (&swapped["findings"][0]["rule"], &swapped["layout"]["pp"]),
        (&"init-order".into(), &2.into())
    );
    assert_eq!(check("Merak.init(dp=dp, tp=tp, pp=pp)", "", "")["layout"]["pp"], 4);
}

#[test]
fn a_grid_from_the_command_line_is_asked_for() {
    let call = "Merak.init(parse().pp, tp, dp)";
    assert_eq!(check(call, "", "--pp 2")["findings"][0]["rule"], "world-product");
    assert_eq!(check(call, "", "--pp 4")["valid"], true);
}

#[test]
fn a_script_a_log_and_a_scenario_agree() {
    let step = |input: &str| json(&format!("simulate scenarios/merak/{input}"))["step_time_ms"].clone();
    // 4m + 3(pp - 2), with m = 4 and pp = 2.
    for input in ["fixed.toml", "launch.sh --env ACCUM=4", "log.txt --accum 4 --recompute-ratio 1"] {
        assert_eq!(step(input), 16.0, "{input}");
    }
    assert_eq!(errors(&json("check scenarios/merak/log.txt")), ["checkpoint-ratio", "too-few-microbatches"]);
}

#[test]
fn a_script_with_cr_line_ends_is_refused_by_name() {
    let files = folder(&[("t.py", "# A grid.\rimport Merak\rMerak.init(2, 2, 2)\r")]);
    let outcome = crate::support::run_in(files, "check t.py --gpus 8");
    assert!(outcome.status == 2 && outcome.stderr.contains("CR alone"), "{outcome:?}");
}

#[test]
fn merak_is_found_among_other_imports() {
    for imports in ["import os, Merak", "import os; import Merak  # pipelines"] {
        let script = format!("{imports}\nMerak.init(4, 2, 2)\n");
        let files = folder(&[("t.py", &script), ("go.sh", "torchrun --nproc_per_node 8 t.py")]);
        assert_eq!(errors(&json_in(files, "check go.sh")), ["world-product"], "{imports}");
    }
}
