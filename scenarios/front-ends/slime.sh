#!/bin/bash
# slime. The actor has 4 of the 8 GPUs, and its layout needs 8.
# pipeplan check scenarios/front-ends/slime.sh  # status 1
MODEL=(
    --num-layers 28 --hidden-size 2048 --ffn-hidden-size 6144 --num-attention-heads 16 --vocab-size 151936
    --swiglu --disable-bias-linear --position-embedding-type rope
)

ray job submit --runtime-env-json '{"env_vars": {"CUDA_DEVICE_MAX_CONNECTIONS": "1"}}' -- python3 train.py "${MODEL[@]}" \
    --actor-num-nodes 1 --actor-num-gpus-per-node 4 --rollout-num-gpus 4 \
    --tensor-model-parallel-size 2 --pipeline-model-parallel-size 4 --sequence-parallel \
    --rollout-batch-size 16 --n-samples-per-prompt 4 --global-batch-size 64 --rollout-max-context-len 4096
