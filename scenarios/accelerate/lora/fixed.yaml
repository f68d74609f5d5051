# ZeRO-3 in bf16, for a LoRA fine-tune.
# pipeplan check scenarios/accelerate/lora/fixed.yaml --micro-batch 2
distributed_type: DEEPSPEED
num_processes: 8
mixed_precision: bf16
deepspeed_config:
  zero_stage: 3
  offload_optimizer_device: cpu
  gradient_accumulation_steps: 4
