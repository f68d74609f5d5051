#!/bin/bash
# M2M-100 12B on 2 GPUs. The lists are sound, and fairseq 0.12 still stumbles three times on the checkpoint.
# pipeplan check scenarios/fairseq/m2m-fails.sh
export CUDA_VISIBLE_DEVICES=0,1

fairseq-generate spm-bin --task translation_multi_simple_epoch -s sw -t en \
  --path 12b_last_chk_2_gpus.pt \
  --fixed-dictionary model_dict.128k.txt --lang-pairs language_pairs.txt \
  --encoder-langtok src --decoder-langtok --fp16 --batch-size 1 \
  --pipeline-model-parallel --pipeline-chunks 1 \
  --pipeline-encoder-balance '[26]' --pipeline-encoder-devices '[0]' \
  --pipeline-decoder-balance '[3,22,1]' --pipeline-decoder-devices '[0,1,0]'
