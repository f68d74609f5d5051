//! Settings that the prediction leaves out are listed, and open the verdict where they could overturn it.

use serde_json::{Value, json};

use crate::support::{errors, folder, json_in};

/// It fits in 80 GiB with room to spare, and is far too large for 10.
const MEGATRON: &str = "--num-layers 32 --hidden-size 4096 --num-attention-heads 32 --seq-length 4096 \
    --max-position-embeddings 4096 --vocab-size 32000 --swiglu --bf16 --micro-batch-size 1 --global-batch-size 16 \
    --tensor-model-parallel-size 2 --pipeline-model-parallel-size 2";
const TRAINER: &str = "torchrun --nproc_per_node 8 train.py --bf16 True --per_device_train_batch_size 1 \
    --model_max_length 2048 --gradient_checkpointing True";
const LLAMA: &str = r#""model_type": "llama", "num_hidden_layers": 32, "hidden_size": 4096,
    "intermediate_size": 11008, "num_attention_heads": 32, "vocab_size": 32000"#;

/// Each listed setting with the direction in which it can move the memory.
fn listed(report: &Value) -> Vec<(&str, &str)> {
    let settings = report["unmodelled"].as_array().unwrap().iter();
    settings
        .map(|one| (one["setting"].as_str().unwrap(), one["affects"]["memory"].as_str().unwrap_or("")))
        .collect()
}

/// Checks that the job lists just these, and its verdict on a GPU with room and on one without.
fn assert_listed(files: &[(&str, &str)], line: &str, expected: &[(&str, &str)]) {
    let files = folder(files);
    for (gib, fits, overturning) in [(400, true, "raises"), (8, false, "lowers")] {
        // `json_in` holds the status against `valid`.
        let report = json_in(&files, &format!("check --gpu h100 --gpu-memory-gib {gib} {line}"));
        assert_eq!(listed(&report), expected, "{line}");
        assert!(report["memory"]["peak_bytes"].is_u64(), "{report}");
        let is_open = expected.iter().any(|(_, memory)| [overturning, "either"].contains(memory));
        let verdict = (!is_open).then_some(fits);
        assert_eq!((report["fits"].as_bool(), report["valid"].as_bool()), (verdict, verdict), "{report}");
    }
}

fn assert_megatron(arguments: &str, expected: &[(&str, &str)]) {
    assert_listed(&[], &format!("--framework megatron --gpus 8 -- {MEGATRON} {arguments}"), expected);
}

fn assert_script(script: &str, file: (&str, &str), expected: &[(&str, &str)]) {
    assert_listed(&[("train.sh", script), file], "train.sh --model llama2-7b", expected);
}

fn assert_trainer(arguments: &str, expected: &[(&str, &str)]) {
    assert_script(&format!("{TRAINER} {arguments}"), ("unused", ""), expected);
}

#[test]
fn megatrons_flags_are_listed_with_their_direction() {
    for (arguments, setting, memory) in [
        ("--optimizer soap", "--optimizer", "either"),
        ("--fp4-format e2m1 --fp4-recipe nvfp4", "--fp4-format", "either"),
        ("--tensor-parallel-num-weight-shards 4", "--tensor-parallel-num-weight-shards", "lowers"),
        ("--deepspeed --zero-stage 1 --enable-zbh1-pipeline", "--enable-zbh1-pipeline", "raises"),
    ] {
        assert_megatron(arguments, &[(setting, memory)]);
    }
    assert_megatron(
        "--use-distributed-optimizer --use-precision-aware-optimizer --exp-avg-dtype bf16 --exp-avg-sq-dtype fp32",
        &[("--exp-avg-dtype", "lowers")],
    );
}

#[test]
fn values_that_do_nothing_and_ordinary_flags_are_not_listed() {
    assert_megatron(
        "--optimizer sgd --optimizer adam --mtp-num-layers 0 --recompute-granularity selective --recompute-modules core_attn \
         --tensor-parallel-num-weight-shards 2 --lr 1e-4 --clip-grad 1 --data-path d --split 9,1 --save s --save-interval 9 --log-interval 1 \
         --normalization RMSNorm --use-distributed-optimizer --overlap-grad-reduce --overlap-param-gather --use-flash-attn",
        &[],
    );
    assert_trainer(
        "--model_name_or_path m --data_path d --output_dir o --num_train_epochs 3 --learning_rate 2e-5 --warmup_ratio 0.03 \
         --lr_scheduler_type cosine --weight_decay 0 --evaluation_strategy no --save_steps 9 --report_to none --tf32 True \
         --optim adamw_torch --use_liger_kernel False --fsdp 'full_shard auto_wrap' --torch_dtype float32 --bits 16 \
         --attn_implementation flash_attention_2 --gradient_accumulation_steps 2 --per_device_eval_batch_size 4",
        &[],
    );
}

#[test]
fn an_unknown_flag_is_judged_by_its_name_and_can_be_waived() {
    let arguments = "--mlflow-run-id 7 --swap-attention --teacher-path t";
    assert_megatron(arguments, &[("--swap-attention", "either"), ("--teacher-path", "either")]);
    let waived = "--ignore-settings swap-attention,teacher-path";
    assert_listed(&[], &format!("--framework megatron --gpus 8 {waived} -- {MEGATRON} {arguments}"), &[]);
    let unasked = json_in(".", &format!("check --framework megatron --gpus 8 -- {MEGATRON} {arguments}"));
    assert_eq!((unasked["valid"].as_bool(), listed(&unasked).len()), (Some(true), 2));
}

#[test]
fn a_value_that_the_script_works_out_may_be_any() {
    let script = format!("torchrun --nproc_per_node 8 pretrain_gpt.py {MEGATRON} --fp4-format $(cat format)");
    let report = json_in(folder(&[("train.sh", &script)]), "check train.sh --gpu h100");
    assert_eq!((listed(&report), &report["fits"]), (vec![("--fp4-format", "either")], &Value::Null));
    let script = script.replace("--fp4-format", "--mtp-num-layers");
    let report = json_in(folder(&[("train.sh", &script)]), "check train.sh --gpu h100");
    assert_eq!((&report["undecided"][0]["flag"], &report["fits"]), (&json!("--mtp-layers"), &Value::Null));
}

#[test]
fn megatrons_modelled_flags_move_the_peak_and_are_not_listed() {
    let peak = |arguments: &str| {
        let job = "simulate --framework megatron --gpus 8 --gpu h100";
        let report = json_in(".", &format!("{job} -- {MEGATRON} --use-distributed-optimizer {arguments}"));
        assert_eq!(listed(&report), [], "{arguments}");
        report["ranks"][1]["peak_memory_bytes"].as_u64().unwrap_or_else(|| panic!("{report}"))
    };
    let plain = peak("");
    for arguments in [
        "--recompute-granularity selective --recompute-modules mlp layernorm",
        "--optimizer sgd",
        "--use-precision-aware-optimizer --exp-avg-dtype bf16 --exp-avg-sq-dtype bf16",
    ] {
        assert!(peak(arguments) < plain, "{arguments}");
    }
    for arguments in
        ["--mtp-num-layers 1 --position-embedding-type rope", "--num-distributed-optimizer-instances 2"]
    {
        assert!(peak(arguments) > plain, "{arguments}");
    }
}

/// The flags that bear on memory in Megatron-LM's recipe for 1,024 H100s.
#[test]
fn nvidias_deepseek_v3_recipe_fits_with_its_lean_settings() {
    let line = |lean: &str| {
        format!(
            "check --framework megatron --model deepseek-v3 --gpu h100 --gpus 1024 -- --tensor-model-parallel-size 2 \
             --pipeline-model-parallel-size 8 --pipeline-model-parallel-layout 'Et*3|(tt|)*29m|L' --mtp-num-layers 1 \
             --expert-model-parallel-size 64 --expert-tensor-parallel-size 1 --sequence-parallel --micro-batch-size 1 \
             --global-batch-size 8192 --use-distributed-optimizer --bf16 --fp8-format e4m3 --fp8-param-gather \
             --moe-token-dispatcher-type flex --overlap-moe-expert-parallel-comm {lean}"
        )
    };
    assert_eq!(errors(&json_in(".", &line(""))), ["out-of-memory"]);
    let lean = "--recompute-granularity selective --recompute-modules mla_up_proj mlp \
                --use-precision-aware-optimizer --exp-avg-dtype bf16 --exp-avg-sq-dtype bf16";
    let report = json_in(".", &line(lean));
    assert_eq!((errors(&report).len(), &report["fits"], &report["valid"]), (0, &json!(true), &json!(true)));
}

#[test]
fn the_trainers_flags_are_listed_with_their_direction() {
    for (arguments, setting, memory) in [
        ("--optim galore_adamw", "--optim", "lowers"),
        ("--use-unsloth", "--use-unsloth", "lowers"),
        ("--packing", "--packing", ""),
        ("--use_peft --lora_r 16 --lora_target_modules lm_head", "--lora_target_modules", "lowers"),
        ("--vision_tower openai/clip --mm_projector_type linear", "--vision_tower", "raises"),
        ("--fsdp 'full_shard auto_wrap' --fsdp_config fsdp.json", "--fsdp_config", "either"),
    ] {
        assert_trainer(arguments, &[(setting, memory)]);
    }
}

#[test]
fn a_programs_own_file_may_set_anything() {
    for (arguments, setting) in
        [("train.py --config sft.yaml", "--config"), ("train.py sft.yaml", "sft.yaml")]
    {
        let script = TRAINER.replace("train.py", arguments) + " --fp16 False --gradient_accumulation_steps 1";
        assert_script(&script, ("unused", ""), &[(setting, "either")]);
    }
}

#[test]
fn deepspeeds_keys_are_listed_and_it_casts_the_model_itself() {
    let script = format!("{TRAINER} --deepspeed ds.json --torch_dtype float32");
    let config = |zero: Value, optimizer: &str| {
        let batch = "train_micro_batch_size_per_gpu";
        json!({batch: "auto", "bf16": {"enabled": true}, "zero_optimization": zero, "optimizer": {"type": optimizer},
               "steps_per_print": 9, "zero_allow_untested_optimizer": true})
        .to_string()
    };
    let usual = json!({"stage": 3, "stage3_max_live_parameters": 1e9, "reduce_bucket_size": "auto", "reduce_scatter": true});
    assert_script(&script, ("ds.json", &config(usual.clone(), "AdamW")), &[]);
    assert_script(&script, ("ds.json", &config(usual, "Adafactor")), &[("optimizer.type", "lowers")]);
    let secondary = config(json!({"stage": 3, "zero_hpz_partition_size": 4}), "AdamW");
    assert_script(
        &script,
        ("ds.json", &secondary),
        &[("zero_optimization.zero_hpz_partition_size", "raises")],
    );
}

#[test]
fn accelerates_options_count_in_its_file_and_on_its_command() {
    let yaml = "distributed_type: FSDP\nnum_processes: 8\nmachine_rank: 0\nfsdp_config:\n  fsdp_use_orig_params: true\n";
    let launch = |options: &str| {
        TRAINER.replace(
            "torchrun --nproc_per_node 8",
            &format!("accelerate launch --config_file a.yaml {options}"),
        )
    };
    assert_script(&launch(""), ("a.yaml", yaml), &[]);
    assert_script(&launch("--dynamo_backend inductor"), ("a.yaml", yaml), &[("--dynamo_backend", "lowers")]);
    let unwrapped = format!("{yaml}  auto_wrap_policy: NO_WRAP\n");
    assert_script(&launch(""), ("a.yaml", &unwrapped), &[("fsdp_config.auto_wrap_policy", "raises")]);
}

#[test]
fn the_environment_counts_where_it_bears_on_the_cost() {
    let script = |exports: &str| {
        format!("export MY_FLAG=1 {exports}\ntorchrun --nproc_per_node 8 pretrain_gpt.py {MEGATRON}")
    };
    for (exports, expected) in [
        ("PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True CUDA_LAUNCH_BLOCKING=0", &[][..]),
        ("NVTE_FLASH_ATTN=0", &[("NVTE_FLASH_ATTN", "")]),
        ("NVTE_FLASH_ATTN=0 NVTE_FUSED_ATTN=0", &[("NVTE_FLASH_ATTN", "raises"), ("NVTE_FUSED_ATTN", "")]),
    ] {
        let script = script(&format!("CUDA_DEVICE_MAX_CONNECTIONS=1 {exports}"));
        assert_listed(&[("train.sh", &script)], "train.sh", expected);
    }
}

#[test]
fn a_models_configuration_lists_what_its_shape_leaves_out() {
    let layout = "--model config.json --gpus 8 --tp 8 --pp 1 --micro-batch 1 --microbatches 1 --seq 4096";
    for (keys, expected) in [
        (r#""torch_dtype": "bfloat16", "rope_scaling": {"factor": 8}, "bos_token_id": 1"#, &[][..]),
        (r#""sliding_window": 512, "use_sliding_window": false, "layer_types": ["full_attention"]"#, &[]),
        (r#""sliding_window": 512, "sliding_window_pattern": 6"#, &[("sliding_window", "")]),
        (r#""vision_config": {"hidden_size": 1024}"#, &[("vision_config", "raises")]),
        (r#""quantization_config": {"bits": 4}"#, &[("quantization_config", "lowers")]),
        (r#""num_local_experts": 0, "index_topk": 2048"#, &[("index_topk", "either")]),
    ] {
        assert_listed(&[("config.json", &format!("{{{LLAMA}, {keys}}}"))], layout, expected);
    }
    // Transformers does not build them.
    let config = format!(r#"{{{LLAMA}, "num_nextn_predict_layers": 1}}"#);
    assert_listed(&[("config.json", &config), ("train.sh", TRAINER)], "train.sh --model config.json", &[]);
}

#[test]
fn torchtitan_lists_keys_flags_and_classes() {
    let toml = "[model]\nname = 'llama3'\nflavor = '8B'\n[optimizer]\nname = 'AdamW'\nlr = 3e-4\n\
                [training]\nlocal_batch_size = 1\n[parallelism]\ntensor_parallel_degree = 2\ndisable_loss_parallel = true\n";
    assert_listed(&[("a.toml", toml)], "a.toml --gpus 8", &[("parallelism.disable_loss_parallel", "raises")]);
    assert_listed(&[("a.toml", toml)], "a.toml --gpus 8 -- --parallelism.tensor_parallel_degree 1", &[]);
    let recipe = "from torchtitan.config.transform import LoRATransform\nfrom torchtitan.trainer import Trainer\n\
                  from torchtitan.models.llama3 import build_model_config\n\
                  def tune():\n    adapters = LoRATransform(rank=8)\n    \
                  return Trainer.Config(model=build_model_config('8B', seq_len=2048))\n";
    assert_listed(&[("recipe.py", recipe)], "recipe.py --gpus 8", &[("LoRATransform", "lowers")]);
}

#[test]
fn merak_and_fairseq_list_theirs() {
    for (line, expected) in [
        (
            "--framework merak --pp 2 --dp 4 -- --gradient_accumulation_steps 4 --output_dir o --lora_config l.json",
            ("--lora_config", "lowers"),
        ),
        (
            "--framework fairseq -- data --arch transformer --lr 1e-3 --task translation --max-tokens 4096",
            ("--max-tokens", "either"),
        ),
    ] {
        assert_eq!(listed(&json_in(".", &format!("check {line}"))), [expected]);
    }
}

/// What the rules and the cost model read of each framework's files is not listed.
#[test]
fn the_examples_list_nothing_that_moves_memory() {
    for line in [
        "scenarios/megatron/llama3-70b.slurm",
        "scenarios/megatron/uneven-layers.sh",
        "scenarios/megatron-deepspeed/zero3.sh",
        "scenarios/deepspeed/batch.json",
        "scenarios/merak/launch.sh",
        "scenarios/merak/log.txt",
        "scenarios/torchtitan/stages.toml",
        "scenarios/torchtitan/recipes.py --gpus 64 -- --config interleaved",
    ] {
        let report = crate::support::json(&format!("check {line}"));
        assert!(listed(&report).iter().all(|(_, memory)| memory.is_empty()), "{line}: {:?}", listed(&report));
    }
}
