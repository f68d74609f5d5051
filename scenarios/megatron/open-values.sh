#!/bin/bash
# The GPU count is only known on the node, and the depth is an argument.
# pipeplan check scenarios/megatron/open-values.sh --env GPUS=8 -- 4
export CUDA_DEVICE_MAX_CONNECTIONS=1
GPUS=$(nvidia-smi -L | wc -l)

torchrun --nproc_per_node $GPUS pretrain_gpt.py \
  --tensor-model-parallel-size 2 --pipeline-model-parallel-size $1 \
  --num-layers 24 --hidden-size 2048 --num-attention-heads 16 \
  --seq-length 2048 --max-position-embeddings 2048 \
  --micro-batch-size 2 --global-batch-size 64 --bf16
