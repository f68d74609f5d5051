#!/bin/bash
# Quantization without fp16 crashes in old releases, is ignored in later ones, and is refused in the newest.
# pipeplan check scenarios/deepspeed/moq/train.sh --framework deepspeed@0.6.1  # status 1
# pipeplan check scenarios/deepspeed/moq/train.sh --framework deepspeed@0.14.0
# pipeplan check scenarios/deepspeed/moq/train.sh  # status 1
deepspeed --num_gpus 4 finetune.py --deepspeed --deepspeed_config ds_config.json
