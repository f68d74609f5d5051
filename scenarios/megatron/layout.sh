#!/bin/bash
# A layout string that holds 59 of a model's 61 layers.
# pipeplan check scenarios/megatron/layout.sh # status 1
torchrun --nnodes 2 --nproc_per_node 8 pretrain_gpt.py \
  --pipeline-model-parallel-size 16 \
  --pipeline-model-parallel-layout "Et|(tt|)*29|L" \
  --num-layers 61 --hidden-size 2048 --num-attention-heads 16 \
  --seq-length 2048 --max-position-embeddings 2048 \
  --micro-batch-size 1 --global-batch-size 32 --bf16
