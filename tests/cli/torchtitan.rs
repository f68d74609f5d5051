//! torchtitan's TOML files, overrides and recipes.

use serde_json::{Value, json};

use crate::support::{errors, folder, json_in, run_in};

const LLAMA: &str = "[model]\nname = \"llama3\"\nflavor = \"8B\"\n";

/// A file for Llama 3 8B. Settings are parted by `;`, and those without a section are parallelism's.
fn toml(settings: &str) -> String {
    let line = |setting: &str| {
        let setting =
            setting.trim().replace("pp_", "pipeline_parallel_").replace("num_pipeline_parallel", "num_pp");
        let section = if setting.split('=').next().unwrap().contains('.') { "" } else { "parallelism." };
        format!("{section}{setting}\n")
    };
    settings.split(';').map(line).collect::<String>() + LLAMA
}

fn check(settings: &str, flags: &str) -> Value {
    json_in(folder(&[("job.toml", &toml(settings))]), &format!("check job.toml {flags}"))
}

fn recipe(body: &str) -> String {
    let imports =
        "from torchtitan.models.llama3 import build_model_config\nfrom torchtitan.trainer import Trainer\n";
    let start = "    config = Trainer.Config(model=build_model_config('8B', seq_len=2048))\n";
    format!("{imports}def job():\n{start}    {body}\n    return config\n")
}

#[test]
fn shared_rules_get_fixes_in_torchtitans_words() {
    let (old, new) = ("--gpus 8 --framework torchtitan@0.2.2", "--gpus 8 --framework torchtitan@0.4.0");
    for (settings, flags, rule) in [
        ("data_parallel_shard_degree=3", old, "world-product"),
        ("tensor_parallel_degree=3", "--gpus 8 --heads 24 --kv-heads 24 --seq 6144", "world-product"),
        ("expert_parallel_degree=16", "--gpus 16 --model mixtral-8x7b", "experts-ep"),
        ("training.global_batch_size=100", old, "step-divisible"),
        ("training.num_tokens_per_train_step=100000", new, "step-divisible"),
        ("tensor_parallel_degree=8", "--gpus 8 --heads 12 --kv-heads 12", "heads-tp"),
        ("pp_degree=2; pp_schedule='interleaved'", old, "schedule-name"),
        ("pp_degree=4; training.local_batch_size=2", old, "1f1b-microbatches"),
        ("pp_degree=4; num_pp_microbatches=9; pp_schedule='Interleaved1F1B'", new, "interleaved-rounds"),
        ("pp_degree=4; num_pp_microbatches=7; pp_schedule='DualPipeV'", new, "dualpipev-microbatches"),
        ("tensor_parallel_degree='2'", old, "bad-value"),
    ] {
        let report = check(settings, flags);
        assert_eq!(errors(&report), [rule], "{settings}");
        assert_eq!(report["findings"][0]["fixes"][0]["valid"], true, "{settings}: {report:#}");
    }
}

#[test]
fn accumulation_repeats_the_schedule_and_the_ends_take_a_layers_place() {
    let report = check("pp_degree=4; training.global_batch_size=48", "--gpus 8");
    let layout = &report["layout"];
    assert_eq!([&layout["dp"], &layout["microbatches"], &layout["accum"]], [2, 8, 3]);
    assert_eq!(layout["layers_per_stage"], json!([8, 9, 8, 7]));
}

#[test]
fn a_fix_takes_its_micro_batches_out_of_the_accumulation() {
    let report = check("pp_degree=4; training.local_batch_size=1; training.global_batch_size=16", "--gpus 8");
    let edit = json!({"namespace": "toml", "key": "training.local_batch_size", "value": 4});
    assert_eq!(report["findings"][0]["fixes"][0]["edits"], json!([edit]));
}

#[test]
fn a_file_past_the_limit_is_refused() {
    let keys: Vec<_> = (0..5000).map(|key| format!("key{key}=1")).collect();
    let outcome = run_in(folder(&[("job.toml", &toml(&keys.join(";")))]), "check job.toml --gpus 8");
    assert!(outcome.status == 2 && outcome.stderr.contains("limit of 4096 keys"), "{outcome:?}");
}

#[test]
fn an_explicit_split_is_a_list_of_lists_or_of_words() {
    let (key, start) = ("module_fqns_per_model_part", "pp_degree=2; training.seq_len=2048");
    let file = check(
        &format!("{start}; {key}=[['tok_embeddings', 'layers.0'], ['layers.1', 'layers.2']]"),
        "--gpus 2",
    );
    let flag =
        check(start, &format!("--gpus 2 -- --parallelism.{key} tok_embeddings,layers.0 layers.1,layers.2"));
    for report in [file, flag] {
        assert_eq!(report["layout"]["layers_per_stage"], json!([1, 2]));
        assert_eq!(report["findings"][0]["rule"], "split-layers");
    }
}

#[test]
fn a_schedule_file_has_the_stages_that_the_name_makes() {
    let check = |class: &str, file: &str| {
        let settings = format!(
            "pp_degree=2; training.local_batch_size=1; pp_schedule='PipelineSchedule{class}'; pp_schedule_csv='{file}'"
        );
        let files =
            folder(&[("job.toml", &toml(&settings)), ("own.csv", "0F0,2F0,2B0,0B0\n1F0,3F0,3B0,1B0\n")]);
        json_in(files, "check job.toml --gpus 2")
    };
    assert_eq!(check("Multi", "own.csv")["valid"], true);
    assert_eq!(errors(&check("Single", "own.csv")), ["schedule-size"]);
    assert!(check("Multi", "absent.csv")["skipped"].to_string().contains("absent.csv"));
}

#[test]
fn the_keys_tell_the_release() {
    for (settings, release) in [
        ("training.local_batch_size=1", "0.2.2"),
        ("training.batch_size=1; training.tensor_parallel_degree=2", "0.0.2"),
        ("pp_split_points=[]; training.local_batch_size=1", "0.1.0"),
        ("num_pp_microbatches=2", "0.4.0"),
    ] {
        assert_eq!(check(settings, "--gpus 8")["framework"], format!("torchtitan@{release}"), "{settings}");
    }
}

#[test]
fn a_script_names_the_file_and_overrides_it() {
    let script = "NGPU=4 CONFIG_FILE=job.toml ./run_train.sh --parallelism.pipeline-parallel-degree=2\n";
    let files = folder(&[("go.sh", script), ("job.toml", &toml("pp_degree=3"))]);
    let layout = &json_in(files, "check go.sh")["layout"];
    assert_eq!([&layout["gpus"], &layout["pp"], &layout["dp"]], [4, 2, 2]);
}

#[test]
fn a_file_is_read_as_tomllib_reads_it() {
    let clean = toml("pp_degree=4");
    let read = |text: String| json_in(folder(&[("job.toml", &text)]), "check job.toml --gpus 8");
    let typed = clean.replace('=', "\t=\t").replace('\n', " # why\r\n");
    assert_eq!(read(typed), read(clean.clone()));
    assert_eq!(errors(&read(format!("\u{feff}{clean}"))), ["toml-syntax"]);
    assert_eq!(errors(&read(format!("{clean}name = 'twice'\n"))), ["toml-syntax"]);
}

#[test]
fn what_a_recipe_computes_on_the_cluster_is_skipped() {
    let files = folder(&[("job.py", &recipe("config.parallelism.tensor_parallel_degree = probe()"))]);
    let unknown = run_in(&files, "check job.py --gpus 16").stdout;
    assert!(unknown.contains("give --tp (`") && unknown.contains("probe()` in job.py"), "{unknown}");
    assert_eq!(errors(&json_in(&files, "check job.py --gpus 16 --tp 16")), ["kv-heads-tp"]);
}

#[test]
fn a_recipe_has_one_context_length() {
    let files = folder(&[("job.py", &recipe("config.training.max_context_length = 2 * 2048"))]);
    assert_eq!(errors(&json_in(files, "check job.py --gpus 8")), ["context-length"]);
}

#[test]
fn a_file_predicts_as_its_flags_do() {
    let settings = "pp_degree=2; tensor_parallel_degree=2; training.seq_len=4096; compile.enable=true; \
                    activation_checkpoint.mode='full'";
    let files = folder(&[("job.toml", &toml(settings))]);
    let file = json_in(&files, "simulate job.toml --gpus 8 --gpu h100");
    let flags = "simulate --framework torchtitan --model llama3-8b --gpu h100 --gpus 8 --pp 2 --tp 2 --seq 4096 \
                 --micro-batch 1 --microbatches 8 --layers-per-stage 16,16 --recompute full --zero-stage 2";
    let flags = json_in(&files, flags);
    assert_eq!((&file["step_time_ms"], &file["ranks"]), (&flags["step_time_ms"], &flags["ranks"]));
}

#[test]
fn misspelt_names_are_errors_unless_a_module_may_add_them() {
    let (key, flavor) = ("torchtitan-config-key", "torchtitan-flavor");
    let verdict = |text: &str, flags: &str| {
        let report = json_in(folder(&[("job.toml", text)]), &format!("check job.toml --gpus 8 {flags}"));
        let said = |finding: &Value| format!("{} {}", finding["severity"], finding["rule"]).replace('"', "");
        report["findings"].as_array().unwrap().iter().map(said).collect::<Vec<_>>()
    };
    let sound = format!(
        "{LLAMA}[parallelism]\ntensor_parallel_degree = 2\nfsdp_reshard_after_forward = 'never'\n\
         [activation_checkpoint]\nmode = 'selective'\nselective_ac_option = 'op'\n[compile]\nenable = true\n"
    );
    assert!(verdict(&sound, "").is_empty());
    let module = "[job]\ncustom_config_module = 'mine'\n";
    for (from, to, rule) in [
        ("[parallelism]", "[paralellism]", key),
        ("checkpoint]", "checkpointing]", key),
        ("mode =", "mod =", key),
        ("enable =", "enabled =", key),
        ("'selective'", "'ful'", "bad-value"),
        ("'op'", "'ops'", "bad-value"),
        ("'never'", "'no'", "bad-value"),
        ("8B", "8b", flavor),
        ("llama3", "Llama3", flavor),
    ] {
        let text = sound.replace(from, to);
        assert_eq!(verdict(&text, ""), [format!("error {rule}")], "{to}");
        assert_eq!(verdict(&(text + module), ""), [format!("warning {rule}")], "{to}");
    }
    let own = format!("{sound}[encoder]\nsize = 1\n");
    assert_eq!(verdict(&own, ""), [format!("warning {key}")]);
    let named = "--framework torchtitan@0.2.2";
    assert_eq!(verdict(&own, named), [format!("warning {key}")]);
    assert_eq!(verdict(&format!("{sound}size = 1\n"), named), [format!("error {key}")]);
    assert!(verdict(&(own + module), "").is_empty());
    assert_eq!(verdict(&sound.replace("8B", "7B"), ""), [format!("warning {flavor}")]);
    assert_eq!(verdict(&sound, "-- --activation-checkpoint.mod full"), [format!("error {key}")]);
}
