use pipeplan_cost::{Cluster, Model};
use pipeplan_job::Preset;

use crate::assert_near;

#[test]
fn every_preset_is_complete() {
    for preset in Preset::models() {
        let model = Model::preset(&preset.name).unwrap();
        assert!(model.active_parameters() <= model.parameters(), "{}", preset.name);
    }
    for preset in Preset::gpus() {
        let gpu = Cluster::preset(&preset.name).unwrap().gpu;
        assert!(gpu.usable_bytes() < gpu.capacity(), "{}", preset.name);
    }
}

#[test]
fn counts_are_those_of_the_checkpoints() {
    let published = [
        ("gpt2", 124_439_808),
        ("gpt2-xl", 1_557_611_200),
        ("gpt3-175b", 174_604_259_328),
        ("llama2-7b", 6_738_415_616),
        ("llama2-13b", 13_015_864_320),
        ("llama2-70b", 68_976_648_192),
        ("llama3-1b", 1_235_814_400),
        ("llama3-3b", 3_212_749_824),
        ("llama3-8b", 8_030_261_248),
        ("llama3-70b", 70_553_706_496),
        ("llama3-405b", 405_853_388_800),
        ("mistral-7b", 7_241_732_096),
        ("mixtral-8x7b", 46_702_792_704),
        ("qwen2.5-0.5b", 494_032_768),
        ("qwen2.5-7b", 7_615_616_512),
        ("qwen2.5-72b", 72_706_203_648),
        ("qwen3-8b", 8_190_735_360),
        ("qwen3-32b", 32_762_123_264),
        ("qwen3-30b-a3b", 30_532_122_624),
        ("qwen3-235b-a22b", 235_093_634_560),
        ("deepseek-v2-lite", 15_706_484_224),
        ("deepseek-v3", 671_026_404_352),
        ("flan-t5-small", 76_961_152),
        ("flan-t5-base", 247_577_856),
        ("flan-t5-xl", 2_849_757_184),
        ("flan-t5-xxl", 11_135_332_352),
    ];
    for (name, count) in published {
        assert_eq!(Model::preset(name).unwrap().parameters(), count, "{name}");
    }
}

#[test]
fn a_token_visits_only_its_experts() {
    for (name, billions) in [("mixtral-8x7b", 12.9), ("qwen3-235b-a22b", 22.0), ("deepseek-v3", 37.0)] {
        assert_near(Model::preset(name).unwrap().active_parameters() as f64, billions * 1e9, 0.02);
    }
}

#[test]
fn flops_follow_megatrons_formula() {
    let model = Model::preset("gpt3-175b").unwrap();
    let [s, l, h, v] = [model.seq, model.layers, model.hidden, model.vocab].map(f64::from);
    // With causal attention at half of s / 6h.
    let formula = 72.0 * s * l * h * h * (1.0 + s / (12.0 * h) + v / (12.0 * l * h));
    assert_near(model.flops_per_sample(), formula, 1e-9);
}
