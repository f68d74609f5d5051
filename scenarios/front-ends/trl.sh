#!/bin/bash
# TRL. The 64 completions of one generation make no whole groups of 6.
# pipeplan check scenarios/front-ends/trl.sh  # status 1
trl grpo --num_processes 8 --model_name_or_path Qwen/Qwen3-1.7B --dataset_name maths --dtype bfloat16 \
    --max_prompt_length 512 --max_completion_length 512 \
    --per_device_train_batch_size 2 --gradient_accumulation_steps 4 --num_generations 6
