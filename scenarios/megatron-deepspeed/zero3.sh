#!/bin/bash
# ZeRO-3 meets the pipeline engine, although the pipeline has one stage. The GPUs are counted at run time.
# pipeplan check scenarios/megatron-deepspeed/zero3.sh # status 1
# pipeplan check scenarios/megatron-deepspeed/zero3.sh --env GPUS=8 -- --no-pipeline-parallel
GPUS=$(nvidia-smi -L | wc -l)
ZERO=3
MICRO=4
BATCH=256

cat > ds_config.json <<EOF
{
  "train_batch_size": $BATCH,
  "train_micro_batch_size_per_gpu": $MICRO,
  "zero_optimization": { "stage": $ZERO },
  "fp16": { "enabled": true }
}
EOF

deepspeed --num_gpus $GPUS pretrain_gpt.py \
  --num-layers 24 --hidden-size 2048 --num-attention-heads 16 \
  --seq-length 2048 --max-position-embeddings 2048 \
  --micro-batch-size $MICRO --global-batch-size $BATCH --fp16 \
  --deepspeed --deepspeed_config ds_config.json
