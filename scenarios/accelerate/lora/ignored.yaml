# `bf16:enabled` is one unknown key, so this job starts, and trains in fp32.
# pipeplan check scenarios/accelerate/lora/ignored.yaml --micro-batch 2
distributed_type: DEEPSPEED
num_processes: 8
deepspeed_config:
  zero_stage: 3
  offload_optimizer_device: cpu
  gradient_accumulation_steps: 4
  bf16:enabled: true
