# The JSON lacks the micro-batch key. Its NVMe offload, which usually gets the blame, is in order.
# pipeplan check scenarios/accelerate/micro-batch/accelerate.yaml  # status 1
# pipeplan check scenarios/accelerate/micro-batch/accelerate.yaml scenarios/accelerate/micro-batch/fixed.json --micro-batch 8
distributed_type: DEEPSPEED
num_processes: 2
deepspeed_config:
  deepspeed_config_file: ds_config.json
