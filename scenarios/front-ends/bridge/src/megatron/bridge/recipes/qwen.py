from megatron.bridge import AutoBridge
from megatron.bridge.training.config import ConfigContainer, GPTDatasetConfig, TrainingConfig


def qwen3_8b_config() -> ConfigContainer:
    cfg = ConfigContainer(
        model=AutoBridge.from_hf_pretrained("Qwen/Qwen3-8B").to_megatron_provider(),
        train=TrainingConfig(micro_batch_size=2, global_batch_size=32),
        dataset=GPTDatasetConfig(seq_length=4096),
    )
    cfg.model.tensor_model_parallel_size = 2
    return cfg
