# Two recipes for torchtitan 0.4. DualPipeV needs twice as many micro-batches as ranks.
# pipeplan simulate scenarios/torchtitan/recipes.py --gpus 64 -- --config interleaved
# pipeplan check scenarios/torchtitan/recipes.py --gpus 64 -- --config dual  # status 1
from torchtitan.config import TrainingConfig
from torchtitan.config.parallelism import ParallelismConfig
from torchtitan.models.llama3 import build_model_config
from torchtitan.trainer import Trainer


def interleaved(seq_len: int = 8192) -> Trainer.Config:
    parallelism = ParallelismConfig(
        tensor_parallel_degree=8,
        pipeline_parallel_degree=4,
        pipeline_parallel_schedule="Interleaved1F1B",
        num_pp_microbatches=4,
    )
    training = TrainingConfig(
        max_context_length=seq_len,
        num_tokens_per_microbatch_per_dp_rank=2 * seq_len,
    )
    model = build_model_config("70B", seq_len=seq_len, parallelism=parallelism)
    return Trainer.Config(model=model, parallelism=parallelism, training=training)


def dual() -> Trainer.Config:
    config = interleaved()
    config.parallelism.pipeline_parallel_schedule = "DualPipeV"
    return config
