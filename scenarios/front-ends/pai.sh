#!/bin/bash
# Pai-Megatron-Patch. The dated copy on Python's path gives the release, and 4 stages do not divide 30 layers.
# pipeplan check scenarios/front-ends/pai.sh  # status 1
ROOT=$(dirname "$(dirname "$PWD")")
export PYTHONPATH=$ROOT:$ROOT/backends/megatron/Megatron-LM-250624
export CUDA_DEVICE_MAX_CONNECTIONS=1

torchrun --nproc_per_node 8 pretrain_qwen.py --bf16 --mock-data --train-iters 100 --lr 1e-5 \
    --patch-tokenizer-type Qwen3Tokenizer --extra-vocab-size 293 --vocab-size 151643 \
    --num-layers 30 --hidden-size 2048 --ffn-hidden-size 6144 --num-attention-heads 16 --swiglu \
    --seq-length 4096 --max-position-embeddings 4096 \
    --pipeline-model-parallel-size 4 --micro-batch-size 1 --global-batch-size 32
