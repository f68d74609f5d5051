# LLaMA-Factory. Quantised weights cannot be trained in full.
# pipeplan check scenarios/front-ends/llama-factory.yaml --gpus 8  # status 1
model_name_or_path: Qwen/Qwen3-1.7B
stage: sft
finetuning_type: full
quantization_bit: 4
dataset: chats
cutoff_len: 2048
per_device_train_batch_size: 1
gradient_accumulation_steps: 4
bf16: true
