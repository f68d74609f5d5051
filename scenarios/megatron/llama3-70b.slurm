#!/bin/bash
# Llama 3 70B on 128 GPUs, interleaved.
# pipeplan simulate scenarios/megatron/llama3-70b.slurm --gpu h100
# pipeplan compare scenarios/megatron/llama3-70b.slurm --gpu h100 --chunks 1,2,5
#SBATCH --nodes=16 --ntasks-per-node=1 --gres=gpu:8

export CUDA_DEVICE_MAX_CONNECTIONS=1
TP=8 PP=4
MASTER=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | head -n 1)

MODEL=(
  --num-layers 80 --hidden-size 8192 --ffn-hidden-size 28672 --num-attention-heads 64
  --group-query-attention --num-query-groups 8 --swiglu --disable-bias-linear
  --untie-embeddings-and-output-weights --position-embedding-type rope
  --attention-dropout 0 --hidden-dropout 0
  --vocab-size 128256 --seq-length 8192 --max-position-embeddings 8192
)
PARALLEL=(
  --tensor-model-parallel-size $TP --sequence-parallel
  --pipeline-model-parallel-size $PP --num-layers-per-virtual-pipeline-stage 4
  --use-distributed-optimizer --overlap-grad-reduce --overlap-param-gather
)

srun torchrun --nnodes "$SLURM_NNODES" --nproc_per_node 8 --rdzv_backend c10d --rdzv_endpoint "$MASTER:29500" \
  pretrain_gpt.py "${MODEL[@]}" "${PARALLEL[@]}" \
  --micro-batch-size 1 --global-batch-size $((32 * PP)) --bf16 --data-path "$1"
