//! What must hold of the stages.

use crate::Rule;

const UPSTREAM: &str = "torchtitan 0.4.0: distributed/pipeline_parallel.py";

pub(super) static STAGES_PP: Rule = Rule {
    id: "stages-pp",
    summary: "torchtitan's stage count is a multiple of pp.",
    why: "Each rank holds equally many stages. With a number of layers for each stage, there are ceil((layers + a + b) / \
          that number) stages, where a and b are the places of the embedding and the head. 0.1 allows no remainder.",
    example: "32 layers at 8 a stage make ceil(34 / 8) = 5 stages, which fails on 4 ranks; 9 a stage makes 4.",
    upstream: UPSTREAM,
};

pub(super) static SINGLE_STAGE: Rule = Rule {
    id: "single-stage",
    summary: "GPipe and 1F1B have one stage on each rank.",
    why: "PyTorch's single-stage schedules take one stage object.",
    example: "8 stages on 4 ranks fail with 1F1B and run with Interleaved1F1B.",
    upstream: UPSTREAM,
};

pub(super) static MULTI_STAGE: Rule = Rule {
    id: "multi-stage",
    summary: "The looped schedules have at least two stages on each rank.",
    why: "torchtitan refuses a number of layers for each stage that leaves them one.",
    example: "4 stages on 4 ranks fail with Interleaved1F1B and run with 1F1B.",
    upstream: UPSTREAM,
};

pub(super) static V_TWO_STAGES: Rule = Rule {
    id: "v-two-stages",
    summary: "ZBVZeroBubble and DualPipeV have exactly two stages on each rank.",
    why: "Rank r holds stages r and 2 x pp - 1 - r, the two legs of the V.",
    example: "12 stages on 4 ranks fail with DualPipeV, and 8 run.",
    upstream: UPSTREAM,
};

pub(super) static LESS_LAYERS: Rule = Rule {
    id: "less-layers",
    summary: "Every stage has a place, and the embedding and the head take no more places than a stage has.",
    why: "The layers and the two ends are spread over the stages, and then the first and the last stage give up the \
          places of the ends. The layer count need not be a multiple of pp.",
    example: "32 layers on 16 stages have 2 places each, so pipeline_parallel_last_stage_less_layers 3 fails.",
    upstream: UPSTREAM,
};

pub(super) static SPLIT_EXCLUSIVE: Rule = Rule {
    id: "split-exclusive",
    summary: "An explicit list of modules for each stage excludes a number of layers for each stage.",
    why: "Both set the split. 0.4 refuses the pair; earlier releases check the number and then use the list.",
    example: "Keep pipeline_parallel_module_fqns_per_model_part or pipeline_parallel_layers_per_stage.",
    upstream: "torchtitan 0.4.0: config/parallelism.py",
};

pub(super) static SPLIT_LAYERS: Rule = Rule {
    id: "split-layers",
    summary: "An explicit split names each layer of the model once.",
    why: "torchtitan keeps the modules that are named and drops the rest without a word, so another model is trained.",
    example: "A split that names layers.0 to layers.29 of 32 trains 30 layers.",
    upstream: UPSTREAM,
};

pub(super) static RULES: [&Rule; 7] =
    [&STAGES_PP, &SINGLE_STAGE, &MULTI_STAGE, &V_TWO_STAGES, &LESS_LAYERS, &SPLIT_EXCLUSIVE, &SPLIT_LAYERS];
