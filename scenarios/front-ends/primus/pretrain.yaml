# Primus, beside presets of its kind. The preset's 30 layers do not divide over 4 stages.
# pipeplan check scenarios/front-ends/primus/pretrain.yaml --gpus 8  # status 1
exp_name: ${PRIMUS_EXP_NAME:small}
modules:
  pre_trainer:
    framework: megatron
    config: pre_trainer.yaml
    model: small.yaml
    overrides:
      pipeline_model_parallel_size: 4
      global_batch_size: 64
