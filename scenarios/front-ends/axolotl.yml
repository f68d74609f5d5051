# Axolotl. Offloading works on what checkpointing keeps, and checkpointing is off.
# pipeplan check scenarios/front-ends/axolotl.yml --gpus 8  # status 1
base_model: Qwen/Qwen3-1.7B
sequence_len: 2048
micro_batch_size: 1
gradient_accumulation_steps: 4
activation_offloading: true
