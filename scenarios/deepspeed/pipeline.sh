#!/bin/bash
# The script writes its own configuration. The pipeline engine refuses ZeRO stage 2, and runs with stage 1.
# pipeplan check scenarios/deepspeed/pipeline.sh  # status 1
# pipeplan simulate scenarios/deepspeed/pipeline.sh --env ZERO_STAGE=1
ZERO_STAGE=${ZERO_STAGE:-2}
MICRO_BATCH=2

cat > ds_config.json <<END
{
  "train_batch_size": 64,
  "train_micro_batch_size_per_gpu": $MICRO_BATCH,
  "bf16": { "enabled": true },
  "zero_optimization": { "stage": $ZERO_STAGE }
}
END

deepspeed --num_gpus 8 train.py --deepspeed_config ds_config.json --pipeline-parallel-size 4
