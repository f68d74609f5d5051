num_layers: 30
hidden_size: 2048
ffn_hidden_size: 8192
num_attention_heads: 16
vocab_size: 32000
max_position_embeddings: 4096
