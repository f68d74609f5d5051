global_num_gpus: 8
data_path: data/pile
vocab_file: data/vocab.json
