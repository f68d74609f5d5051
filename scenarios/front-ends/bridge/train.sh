#!/bin/bash
# Megatron-Bridge, beside a recipe of its kind. The override leaves no whole number of micro-batches.
# pipeplan check scenarios/front-ends/bridge/train.sh  # status 1
torchrun --nproc_per_node 8 scripts/training/run_recipe.py --recipe qwen3_8b_config \
    model.pipeline_model_parallel_size=2 train.global_batch_size=30
