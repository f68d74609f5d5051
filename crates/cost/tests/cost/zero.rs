use pipeplan_cost::{ZeroEstimate, ZeroJob};
use serde_json::Value;

use crate::workload;

type Estimator = fn(&ZeroJob) -> ZeroEstimate;

const VERDICTS: &str =
    concat!(env!("CARGO_MANIFEST_DIR"), "/../../../shared/reference/verdicts/zero-memory.jsonl");

#[test]
fn flan_t5_xxl_as_deepspeed_prints_it() {
    let model = workload("flan-t5-xxl", "a100-40gb").model;
    let printed = |gpus: f64, offloads: (bool, bool)| {
        let mut docs = ZeroJob::new(model.parameters() as f64, model.largest_module() as f64, gpus, 1.0);
        (docs.offload_optimizer, docs.offload_params) = offloads;
        let estimate = docs.stage3();
        [estimate.gpu, estimate.host].map(|bytes| format!("{:.2}", bytes.0 as f64 / f64::from(1 << 30)))
    };
    assert_eq!(printed(4.0, (true, true)), ["0.49", "280.01"]);
    assert_eq!(printed(8.0, (true, true)), ["0.49", "280.01"]);
    assert_eq!(printed(4.0, (true, false)), ["5.68", "248.89"]);
    assert_eq!(printed(4.0, (false, false)), ["47.16", "2.94"]);
    assert_eq!(printed(8.0, (false, false)), ["23.82", "5.88"]);
}

#[test]
#[ignore = "needs ../shared/reference"]
fn every_recorded_estimate() {
    let text = std::fs::read_to_string(VERDICTS).unwrap();
    let estimators: [(&str, Estimator); 3] =
        [("zero2", ZeroJob::stage2), ("legacy_zero2", ZeroJob::legacy_stage2), ("zero3", ZeroJob::stage3)];
    let mut compared = 0;
    for row in text.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()) {
        let [parameters, largest, gpus, nodes, factor] =
            ["total_params", "largest_layer_params", "gpus_per_node", "nodes", "buffer_factor"]
                .map(|name| row[name].as_f64().unwrap());
        for (name, estimator) in estimators {
            for case in row[name].as_array().into_iter().flatten() {
                let mut docs = ZeroJob::new(parameters, largest, gpus, nodes);
                [docs.offload_optimizer, docs.offload_params, docs.zero_init] =
                    ["offload_optimizer", "offload_param", "zero_init"].map(|name| case[name] == true);
                docs.buffer_factor = factor;
                let estimate = estimator(&docs);
                assert_eq!(case["gpu_bytes"], estimate.gpu.0, "{name} {docs:?}");
                assert_eq!(case["cpu_bytes"], estimate.host.0, "{name} {docs:?}");
                compared += 1;
            }
        }
    }
    assert!(compared > 200, "{compared}");
}
