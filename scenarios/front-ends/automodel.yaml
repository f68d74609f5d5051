# NeMo Automodel. A local batch of 2 cannot fill 4 pipeline ranks.
# pipeplan check scenarios/front-ends/automodel.yaml --gpus 8  # status 1
model:
  pretrained_model_name_or_path: meta-llama/Llama-3.1-8B
step_scheduler:
  global_batch_size: 64
  local_batch_size: 2
distributed:
  pp_size: 4
  activation_checkpointing: true
  pipeline:
    pp_schedule: 1f1b
    pp_microbatch_size: 1
dataset:
  seq_length: 4096
