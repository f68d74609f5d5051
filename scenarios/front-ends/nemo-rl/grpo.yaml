# NeMo RL. The 512 sequences of a step make no whole number of the base file's global batches.
# pipeplan check scenarios/front-ends/nemo-rl/grpo.yaml  # status 1
defaults: base.yaml
policy:
  dtensor_cfg:
    enabled: false
  megatron_cfg:
    enabled: true
    tensor_model_parallel_size: 2
    pipeline_model_parallel_size: 2
