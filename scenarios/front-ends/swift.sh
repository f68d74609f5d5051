#!/bin/bash
# ms-swift on Megatron. The model's 36 layers do not divide over 8 stages.
# pipeplan check scenarios/front-ends/swift.sh  # status 1
NPROC_PER_NODE=8 megatron sft \
    --model Qwen/Qwen3-8B --dataset chats.jsonl --max_length 4096 \
    --pipeline_model_parallel_size 8 \
    --micro_batch_size 1 --global_batch_size 32
