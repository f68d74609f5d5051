#!/bin/bash
# 30 layers do not divide over 4 ranks, and the batch does not divide over the replicas.
# pipeplan check scenarios/megatron/uneven-layers.sh # status 1
# pipeplan check scenarios/megatron/uneven-layers.sh --env PP=2 --env BATCH=96
PP=${PP:-4}
LAYERS=30

torchrun --nnodes 2 --nproc_per_node 8 pretrain_gpt.py \
  --pipeline-model-parallel-size $PP \
  --num-layers $LAYERS \
  --hidden-size 4096 --num-attention-heads 32 \
  --seq-length 4096 --max-position-embeddings 4096 \
  --micro-batch-size 2 --global-batch-size ${BATCH:-100} \
  --bf16 --data-path "$DATA"
