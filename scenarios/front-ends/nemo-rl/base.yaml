cluster: {num_nodes: 1, gpus_per_node: 8}
grpo: {num_prompts_per_step: 32, num_generations_per_prompt: 16}
policy:
  model_name: Qwen/Qwen3-8B
  precision: bfloat16
  train_micro_batch_size: 1
  train_global_batch_size: 384
  max_total_sequence_length: 4096
  make_sequence_length_divisible_by: ${policy.megatron_cfg.tensor_model_parallel_size}
  dtensor_cfg: {enabled: true}
  megatron_cfg:
    enabled: false
    tensor_model_parallel_size: 1
    optimizer: {use_distributed_optimizer: true}
  generation:
    backend: vllm
    vllm_cfg: {tensor_parallel_size: 2, pipeline_parallel_size: 1}
