#!/bin/bash
# The Trainer and the JSON disagree on accumulation.
# pipeplan check scenarios/accelerate/trainer/train.sh  # status 1
torchrun --nproc_per_node 8 finetune.py --deepspeed ds_config.json --bf16 \
  --per_device_train_batch_size 2 --gradient_accumulation_steps 8
