# The JSON has fp16's loss scaling under bf16, which DeepSpeed refuses from 0.17.1.
# pipeplan check scenarios/accelerate/lora/loss-scale.yaml --micro-batch 2  # status 1
# pipeplan check scenarios/accelerate/lora/loss-scale.yaml --micro-batch 2 --framework deepspeed@0.16.9
distributed_type: DEEPSPEED
num_processes: 8
deepspeed_config:
  deepspeed_config_file: loss-scale.json
