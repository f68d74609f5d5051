# nanotron. Its 1f1b needs 3 micro-batches to fill 4 stages.
# pipeplan check scenarios/front-ends/nanotron.yaml  # status 1
parallelism:
  dp: 2
  tp: 1
  pp: 4
  pp_engine: 1f1b
tokens:
  micro_batch_size: 4
  batch_accumulation_per_replica: 2
  sequence_length: 2048
model:
  model_config:
    num_hidden_layers: 24
    hidden_size: 2048
    intermediate_size: 8192
    num_attention_heads: 16
    num_key_value_heads: 16
    vocab_size: 32000
