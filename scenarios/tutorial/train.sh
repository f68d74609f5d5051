#!/bin/bash
# Llama 3 8B on four nodes of eight GPUs, as in docs/tutorial.md.
# pipeplan check scenarios/tutorial/train.sh # status 1
export CUDA_DEVICE_MAX_CONNECTIONS=1
TP=2
PP=4
BATCH=33

torchrun --nnodes 4 --nproc_per_node 8 pretrain_gpt.py \
    --num-layers 32 --hidden-size 4096 --ffn-hidden-size 14336 --swiglu \
    --num-attention-heads 32 --group-query-attention --num-query-groups 8 \
    --seq-length 8192 --max-position-embeddings 8192 --position-embedding-type rope \
    --vocab-size 128256 --untie-embeddings-and-output-weights --disable-bias-linear \
    --attention-dropout 0 --hidden-dropout 0 --bf16 \
    --tensor-model-parallel-size $TP --pipeline-model-parallel-size $PP \
    --sequence-parallel --use-distributed-optimizer --overlap-grad-reduce \
    --micro-batch-size 1 --global-batch-size $BATCH
