#!/bin/bash
# Training on two GPUs. The pipeline returns to device 0, because the output layer shares the embedding.
# pipeplan simulate scenarios/fairseq/train.sh -o train.svg
export CUDA_VISIBLE_DEVICES=0,1

fairseq-train data-bin --arch transformer_iwslt_de_en_pipeline_parallel --share-all-embeddings \
  --batch-size 32 --pipeline-model-parallel --pipeline-chunks 4 \
  --pipeline-balance '[9,6,1]' --pipeline-devices '[0,1,0]'
