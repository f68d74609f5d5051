# GPT-NeoX. Its pipeline does not work with ZeRO's second stage.
# pipeplan check scenarios/front-ends/gpt-neox/model.yml scenarios/front-ends/gpt-neox/cluster.yml  # status 1
pipe_parallel_size: 2
model_parallel_size: 2
num_layers: 24
hidden_size: 2048
num_attention_heads: 16
padded_vocab_size: 50304
seq_length: 2048
max_position_embeddings: 2048
train_micro_batch_size_per_gpu: 4
gradient_accumulation_steps: 8
checkpoint_activations: true
precision: bfloat16
zero_optimization:
  stage: 2
