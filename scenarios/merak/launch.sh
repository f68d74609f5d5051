#!/bin/bash
# The job of fails.toml as it is launched. The grid is in train.py.
# pipeplan check scenarios/merak/launch.sh  # status 1
# pipeplan simulate scenarios/merak/launch.sh --env ACCUM=4
ACCUM=${ACCUM:-2}

torchrun --nproc_per_node 8 train.py --output_dir output \
  --per_device_train_batch_size 4 --gradient_accumulation_steps "$ACCUM" \
  --train_schedule shifted_critical_path --activation_checkpoint_ratio 1.0
