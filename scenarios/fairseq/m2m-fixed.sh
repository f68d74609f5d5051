#!/bin/bash
# M2M-100 12B for fairseq 0.12, on 2, 4, 6 or 8 GPUs. The first argument is the count.
# pipeplan check scenarios/fairseq/m2m-fixed.sh -- 2
# pipeplan simulate scenarios/fairseq/m2m-fixed.sh -o m2m.svg -- 4
# pipeplan check scenarios/fairseq/m2m-fixed.sh -- 6
# pipeplan check scenarios/fairseq/m2m-fixed.sh -- 8
GPUS=${1:-4}

# Each pair is a balance and its devices.
case $GPUS in
  2) ENCODER=(26 0) DECODER=(3,22,1 0,1,0) SAVED=(29,22,1 0,1,0) ;;
  4) ENCODER=(1,15,10 0,1,0) DECODER=(3,11,11,1 0,2,3,0) SAVED=(1,15,13,11,11,1 0,1,0,2,3,0) ;;
  6) ENCODER=(1,9,9,7 0,1,2,0) DECODER=(3,7,7,8,1 0,3,4,5,0) SAVED=(1,9,9,10,7,7,8,1 0,1,2,0,3,4,5,0) ;;
  8) ENCODER=(1,6,6,6,7 0,4,5,1,0) DECODER=(1,6,6,6,6,1 0,2,6,7,3,0) SAVED=(1,6,6,6,8,6,6,6,6,1 0,4,5,1,0,2,6,7,3,0) ;;
esac

fairseq-generate spm-bin --task translation_multi_simple_epoch -s sw -t en \
  --path "12b_last_chk_${GPUS}_gpus.pt" \
  --fixed-dictionary model_dict.128k.txt --lang-pairs language_pairs_small_models.txt \
  --encoder-langtok src --decoder-langtok --fp16 --batch-size 1 \
  --model-overrides "{'ddp_backend': 'c10d', 'pipeline_balance': '${SAVED[0]}', 'pipeline_devices': '${SAVED[1]}'}" \
  --pipeline-model-parallel --pipeline-chunks 1 \
  --pipeline-encoder-balance "[${ENCODER[0]}]" --pipeline-encoder-devices "[${ENCODER[1]}]" \
  --pipeline-decoder-balance "[${DECODER[0]}]" --pipeline-decoder-devices "[${DECODER[1]}]"
