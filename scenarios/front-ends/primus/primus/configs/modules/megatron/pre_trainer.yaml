bf16: true
micro_batch_size: 2
global_batch_size: 16
seq_length: 4096
use_distributed_optimizer: true
decoder_first_pipeline_num_layers: null
decoder_last_pipeline_num_layers: null
