# Generated: python crates/python/write_keywords.py > crates/python/pipeplan/_keywords.pyi
# fmt: off
from collections.abc import Iterable, Mapping
from os import PathLike
from typing import TypeAlias, TypedDict

Order: TypeAlias = Iterable[Iterable[object]]

class Keywords(TypedDict, total=False):
    args: str | Iterable[object] | None
    """A launch script's arguments, then the framework's own."""
    env: Mapping[str, object] | None
    """Variables for a launch script."""
    launch: int | None
    """Which job to take from a script that starts several, from 1."""
    allow: str | Iterable[str] | None
    """Rules whose findings become notes."""
    deny: str | Iterable[str] | None
    """Rules whose findings become errors."""
    actions: bool | None
    """Whether to list each rank's actions and the critical path."""
    framework: str | PathLike[str] | None
    """The framework whose rules apply, as `NAME` or `NAME@VERSION`; detected from files."""
    ignore_settings: str | PathLike[str] | None
    """Settings that pipeplan does not model and that you know to leave memory alone, without their dashes and joined by commas."""
    gpus: int | Iterable[int] | None
    """The GPU count."""
    dp: int | Iterable[int] | None
    """The data-parallel size."""
    tp: int | Iterable[int] | None
    """The tensor-parallel size."""
    pp: int | Iterable[int] | None
    """The number of pipeline ranks."""
    cp: int | Iterable[int] | None
    """The context-parallel size."""
    ep: int | Iterable[int] | None
    """The expert-parallel size."""
    expert_tp: int | Iterable[int] | None
    """The tensor-parallel size of the routed experts (default tp under Megatron or without expert parallelism, and else 1)."""
    rank_order: str | Iterable[str] | None
    """The order of the groups, from neighbouring GPUs outwards (default tp-dp-pp)."""
    micro_batch: int | Iterable[int] | None
    """The micro-batch size, in samples."""
    global_batch: int | Iterable[int] | None
    """The global batch size, in samples."""
    microbatches: int | Iterable[int] | None
    """The number of micro-batches in the schedule."""
    later_microbatches: int | Iterable[int] | None
    """The micro-batch counts that a growing batch reaches after its first step; memory is judged at the worst."""
    accum: int | Iterable[int] | None
    """The accumulation count: the micro-batches, or in torchtitan the repeats of the schedule."""
    layers_per_stage: int | Iterable[int] | None
    """The layers of each stage, in order."""
    partition_method: str | PathLike[str] | None
    """How DeepSpeed cuts the layers into stages: uniform, parameters (the default) or type:REGEX."""
    layer_weights: int | Iterable[int] | None
    """The weight of each layer for DeepSpeed's partitioner: its parameters, or 1 where type:REGEX matches and else 0."""
    embedding_slots: bool | None
    """Whether the embedding and the head each take a layer's place."""
    tokens: float | str | None
    """The tokens to train on, such as 300B or 2T, for which `plan` gives days and GPU-hours."""
    candidates: int | Iterable[int] | None
    """The number of layouts that `plan` lists (default 5)."""
    schedule: str | Iterable[str] | Order | Mapping[str, str | Order] | None
    """The schedule, in pipeplan's or any framework's spelling; see `pipeplan schedules`."""
    chunks: int | Iterable[int] | None
    """The number of stages on each rank."""
    group_size: int | Iterable[int] | None
    """The micro-batches that an interleaved schedule runs before it changes chunk."""
    max_activations: float | Iterable[float] | None
    """The activation limit of a rank, in micro-batches through 1/pp of the model; for `optimize` the default is pp or what the GPU has room for, and a list gives a frontier."""
    placement: str | Iterable[str] | None
    """Where `optimize` lays the stages (default linear, or that of the job's schedule)."""
    effort: float | None
    """The work of a search, as a multiple of its default; the same answer on any machine."""
    time_limit: float | Iterable[float] | None
    """The seconds after which `optimize` keeps the best so far; without --effort, it searches that long."""
    reorder: bool | None
    """Whether `optimize` also chooses the order of micro-batches that differ in size."""
    blocking_sends: bool | None
    """Whether a send waits for its receive."""
    forward: float | Iterable[float] | None
    """The forward time in ms through 1/pp of the model, or a list by stage (default 1)."""
    backward: float | Iterable[float] | None
    """The whole backward time in ms, or a list (default twice forward)."""
    weight: float | Iterable[float] | None
    """The weight-gradient part of backward in ms, or a list (default half)."""
    slices: int | Iterable[int] | None
    """The number of equal slices of the model that a list of this length describes, whatever the stages."""
    comm: float | Iterable[float] | None
    """The delay between ranks in ms, or a list with one for each boundary between stages (default 0)."""
    microbatch_scale: float | Iterable[float] | None
    """The time and activations of each micro-batch, as multiples of the stated ones."""
    rank_scale: float | Iterable[float] | None
    """The time of each pipeline rank, as a multiple."""
    jitter: float | Iterable[float] | None
    """The random variation of every action's time, as a standard deviation: 0.05 is 5%."""
    samples: int | Iterable[int] | None
    """The number of steps to simulate for --jitter (default 1000) or --seq-lengths (default one pass over the file, and at least 100)."""
    seed: int | None
    """The seed of --jitter and of the shuffling of --seq-lengths (default 0)."""
    overlap: float | Iterable[float] | None
    """The time of an overlapped pair in ms (default the sum of its parts)."""
    weight_memory: float | Iterable[float] | None
    """The share of an activation still held between I and W (default 1)."""
    model: str | PathLike[str] | None
    """The model: a preset (see `pipeplan models`) or a Hugging Face config.json."""
    model_config: str | PathLike[str] | None
    """The path of a Hugging Face config.json."""
    layers: int | Iterable[int] | None
    """The number of transformer layers."""
    hidden: int | Iterable[int] | None
    """The hidden size."""
    ffn: int | Iterable[int] | None
    """The feed-forward size."""
    heads: int | Iterable[int] | None
    """The number of attention heads."""
    kv_heads: int | Iterable[int] | None
    """The number of key/value heads."""
    head_dim: int | Iterable[int] | None
    """The size of one head."""
    vocab: int | Iterable[int] | None
    """The vocabulary size."""
    seq: int | Iterable[int] | None
    """The sequence length."""
    gated_mlp: bool | None
    """Whether the feed-forward block is gated."""
    tied_embeddings: bool | None
    """Whether the embedding and the head share their weights."""
    embedding_dim: int | Iterable[int] | None
    """The width of the embedding and the head, which are projected to and from the hidden size if it differs (default hidden)."""
    experts: int | None
    """The number of experts; 0 for a dense model."""
    topk: int | Iterable[int] | None
    """The number of experts that each token visits."""
    expert_ffn: int | Iterable[int] | None
    """The feed-forward size of one expert."""
    shared_expert_ffn: int | None
    """The feed-forward size of all shared experts together."""
    dense_layers: int | None
    """The number of leading layers without experts."""
    moe_every: int | Iterable[int] | None
    """The period of the layers that have experts (default 1)."""
    positions: int | None
    """The rows of a learned position embedding; 0 for rotary or ALiBi."""
    bias: bool | None
    """Whether linear layers and norms have biases (default true unless the feed-forward block is gated)."""
    qkv_bias: bool | None
    """Whether the query, key and value projections have biases."""
    qk_norm: bool | None
    """Whether queries and keys are normalised."""
    dropout: bool | None
    """Whether training uses dropout (default true unless the feed-forward block is gated)."""
    sliding_window: int | None
    """The length of a sliding attention window; 0 for none."""
    kv_lora_rank: int | None
    """The size of latent attention's compressed keys and values."""
    q_lora_rank: int | None
    """The size of latent attention's compressed queries."""
    rope_head_dim: int | None
    """The rotary part of a head in latent attention, which head_dim includes."""
    v_head_dim: int | Iterable[int] | None
    """The size of one value head (default head_dim)."""
    decoder_layers: int | None
    """The number of layers, among all, that form the decoder of an encoder-decoder model."""
    decoder_seq: int | Iterable[int] | None
    """The decoder's sequence length (default seq)."""
    relative_buckets: int | None
    """The buckets of T5's relative position bias."""
    layer_mixers: str | Iterable[str] | None
    """How each layer mixes its tokens, as a list that repeats (default attention, or window with sliding_window)."""
    layer_mlps: str | Iterable[str] | None
    """The feed-forward block of each layer, as a list that repeats (default from experts, dense_layers and moe_every)."""
    full_attention_every: int | None
    """The period of the layers that attend to everything, where the others use sliding_window; 0 for none."""
    full_head_dim: int | Iterable[int] | None
    """The size of one head in the layers without a window (default head_dim)."""
    full_kv_heads: int | Iterable[int] | None
    """The number of key/value heads in the layers without a window (default kv_heads)."""
    keys_as_values: bool | None
    """Whether the layers without a window use their keys as values."""
    kv_shared_layers: int | None
    """The number of last layers that take their keys and values from earlier ones."""
    kv_shared_ffn: int | Iterable[int] | None
    """The feed-forward size of those layers (default ffn)."""
    attention_gate: bool | None
    """Whether attention's output has a gate."""
    attention_dropout: bool | None
    """Whether attention's probabilities have dropout (default dropout)."""
    index_heads: int | None
    """The number of heads with which sparse attention picks its keys."""
    index_head_dim: int | None
    """The size of one such head."""
    index_topk: int | None
    """The number of keys that sparse attention picks for a query."""
    state_heads: int | Iterable[int] | None
    """The number of heads of a Mamba-2 mixer, or of value heads of a DeltaNet."""
    state_head_dim: int | Iterable[int] | None
    """The size of one such head."""
    state_size: int | Iterable[int] | None
    """The state size of a Mamba-2 mixer, or the size of a DeltaNet's key head."""
    state_groups: int | Iterable[int] | None
    """The number of groups of a Mamba-2 mixer, or of key heads of a DeltaNet."""
    expert_latent: int | None
    """The size of the space in which the routed experts work; 0 for the hidden size."""
    activation: str | Iterable[str] | None
    """The feed-forward block's activation, as far as eager code tells them apart (default gelu, which stands for silu too)."""
    post_norms: bool | None
    """Whether a norm follows each block, besides the one before it."""
    logit_softcap: bool | None
    """Whether a tanh caps the logits."""
    fused_qkv: bool | None
    """Whether one module makes queries, keys and values, and so has one adapter."""
    fused_gate: bool | None
    """Whether one module makes both branches of a gated feed-forward block."""
    layer_embedding_dim: int | None
    """The width of the embedding that each layer has for itself."""
    mtp_layers: int | None
    """The number of multi-token prediction layers, which follow the last layer."""
    mtp_shared: bool | None
    """Whether the multi-token layers share one layer's weights."""
    checkpoint_dtype: str | Iterable[str] | None
    """The type in which the weights are stored, for a program that loads them as they are."""
    vision_parameters: float | None
    """The parameters of the towers for images and sound."""
    vision_layers: int | None
    """The number of layers of the vision tower."""
    vision_hidden: int | None
    """The hidden size of the vision tower."""
    vision_tokens: int | None
    """The number of image patches in a sample, before any merging; 0 for text alone."""
    gpu: str | Iterable[str] | None
    """The GPU preset, or a list with one for each pipeline rank; see `pipeplan gpus`."""
    gpus_per_node: int | Iterable[int] | None
    """The number of GPUs in a node."""
    nvlink_domain: int | Iterable[int] | None
    """The number of GPUs that fast links join, where they reach beyond a node."""
    network_gbps: float | Iterable[float] | None
    """The network speed of one GPU, in Gb/s."""
    gpu_generation: str | Iterable[str] | None
    """The GPU family whose kernel efficiencies apply."""
    gpu_tflops: float | Iterable[float] | None
    """The GPU's dense 16-bit peak, in TFLOP/s."""
    gpu_fp8_tflops: float | Iterable[float] | None
    """The GPU's dense fp8 peak, in TFLOP/s."""
    gpu_fp32_tflops: float | Iterable[float] | None
    """The GPU's fp32 peak without TF32, in TFLOP/s (default a sixteenth of gpu_tflops)."""
    gpu_watts: float | Iterable[float] | None
    """The GPU's rated power, in W."""
    power_watts: float | Iterable[float] | None
    """The power to which each GPU is capped, in W (default gpu_watts)."""
    gpu_memory_gib: float | Iterable[float] | None
    """The GPU's memory, in GiB as PyTorch reports it."""
    gpu_memory_gbs: float | Iterable[float] | None
    """The GPU's memory bandwidth, in GB/s."""
    link_gbs: float | Iterable[float] | None
    """The speed from one GPU to the others of its node, in GB/s one way."""
    peer_gbs: float | Iterable[float] | None
    """The speed from one GPU to a single other, in GB/s one way (default link_gbs)."""
    host_link_gbs: float | Iterable[float] | None
    """The speed from one GPU to its host, in GB/s one way."""
    host_memory_gib: float | Iterable[float] | None
    """The host memory of a node, in GiB."""
    seq_lengths: str | PathLike[str] | None
    """A file with the length of each sample in tokens, one a line."""
    packing: str | Iterable[str] | None
    """How the samples of --seq-lengths become micro-batches (default as the framework's usual loader)."""
    max_tokens: int | Iterable[int] | None
    """The budget of tokens for a micro-batch, which implies --packing budget."""
    shuffle: bool | None
    """Whether the samples of --seq-lengths are shuffled before each pass (default true)."""
    dtype: str | Iterable[str] | None
    """The precision of the matrix products."""
    tf32: bool | None
    """Whether fp32 matrix products run on tensor cores in TF32 (default false, as in PyTorch)."""
    recompute: str | Iterable[str] | None
    """What a backward recomputes."""
    recompute_ratio: float | Iterable[float] | None
    """The recomputed share of the first stage, which tapers as in Merak, or a list by stage."""
    recompute_interval: int | Iterable[int] | None
    """The number of layers that full recomputation rebuilds from one saved input (default 1)."""
    sequence_parallel: bool | None
    """Whether sequence parallelism is on."""
    flash_attention: bool | None
    """Whether attention is fused."""
    attention_kernel: str | Iterable[str] | None
    """The kernel of fused attention (default cudnn, or flash2 in plain PyTorch under a framework)."""
    fused_kernels: bool | None
    """Whether norms and activations are fused as in Megatron, and not eager PyTorch."""
    fused_loss: bool | None
    """Whether the loss works on the logits in place, without fp32 copies."""
    compiled_loss: bool | None
    """Whether a loss that is not in place is compiled, as Megatron's native fusion is: faster, with one more fp32 copy of the logits."""
    chunked_loss: bool | None
    """Whether the head and the loss run on a few tokens at a time, so that the logits never exist whole."""
    vocab_multiple: int | Iterable[int] | None
    """The multiple to which each GPU's part of the vocabulary is padded (default 128)."""
    cuda_graphs: bool | None
    """Whether kernels are replayed from CUDA graphs."""
    recompute_modules: str | Iterable[str] | None
    """The modules that selective recomputation repeats, by Megatron's names (default core_attn)."""
    distribute_saved_activations: bool | None
    """Whether the input that a recomputed layer keeps is split over the tensor-parallel group."""
    selective_ops: bool | None
    """Whether selective recomputation keeps attention and every second matrix product and redoes the rest, as torchtitan's does."""
    optimizer: str | Iterable[str] | None
    """The optimizer (default adam)."""
    fused_optimizer: bool | None
    """Whether plain PyTorch's Adam is one kernel, which needs no copy of the moments (default false, as in PyTorch)."""
    precision_aware_optimizer: bool | None
    """Whether master weights take 16 bits, and 16-bit gradients need no fp32 copy."""
    master_weights: str | Iterable[str] | None
    """The place of the fp32 weights: a copy in the optimizer, the model's own, or none (default by the framework, or else by gradient_storage)."""
    autocast: bool | None
    """Whether eager 16-bit code runs under autocast (default true)."""
    gradient_storage: str | Iterable[str] | None
    """The way that gradients are held: in one buffer as in Megatron, in buckets as in DeepSpeed, or in tensors as in plain PyTorch and FSDP (default by the framework, or else by the other settings)."""
    deferred_head_gradients: int | None
    """The number of micro-batches whose weight gradient in the head waits until the pipeline drains."""
    fp32_gradients: bool | None
    """Whether gradients add up in fp32 and not in 16 bits (default true, except under DeepSpeed, Accelerate and in Megatron's fp16)."""
    fp8_params: bool | None
    """Whether fp8 weights replace the 16-bit ones and are not copies of them (default true, except under Megatron)."""
    fp8_recipe: str | Iterable[str] | None
    """The part of a tensor that shares one scale in fp8 (default tensorwise)."""
    zero_stage: int | Iterable[int] | None
    """The ZeRO stage."""
    shard_size: int | Iterable[int] | None
    """The number of data-parallel GPUs that share one copy of the sharded state, as in HSDP (default all)."""
    reshard_after_forward: bool | None
    """Whether gathered weights are freed after a layer's forward (default true, except in a pipeline)."""
    defer_gradient_reduction: bool | None
    """Whether whole gradients add up over the micro-batches before they are sharded (default false, except for FSDP in a pipeline and under the Trainer)."""
    fsdp_version: int | Iterable[int] | None
    """The version of PyTorch's FSDP, of which the first keeps more for frozen layers (default 1)."""
    offload_optimizer: bool | None
    """Whether the optimizer state lives on the host."""
    offload_fraction: float | Iterable[float] | None
    """The share of the optimizer state that offload_optimizer moves to the host (default 1)."""
    offload_params: bool | None
    """Whether ZeRO-3 keeps the weights on the host."""
    offload_activations: float | Iterable[float] | None
    """The share of the layers' saved tensors that waits on the host (default 0)."""
    offload_modules: str | Iterable[str] | None
    """The modules whose saved inputs wait on the host, by Megatron's names."""
    zero_init: bool | None
    """Whether ZeRO-3 shards the model while it is built (default true)."""
    lora_rank: int | None
    """The rank of the LoRA adapters, with all else frozen; 0 trains everything."""
    lora_targets: str | Iterable[str] | None
    """The projections that have adapters (default all)."""
    lora_dropout: bool | None
    """Whether each adapter's input has dropout."""
    weight_bits: int | Iterable[int] | None
    """The bits of a frozen weight under LoRA: 4 or 8 where it is quantised (default 16)."""
    freeze_vision: bool | None
    """Whether the vision tower is frozen."""
    moe_dispatcher: str | Iterable[str] | None
    """The way that tokens reach their experts (default alltoall)."""
    grouped_gemm: bool | None
    """Whether a GPU's experts run as one grouped product (default true)."""
    balanced_routing: bool | None
    """Whether every expert is forced to get the same number of tokens, as in benchmarks."""
    expert_capacity: float | Iterable[float] | None
    """The multiple of its even share to which each expert's tokens are cut or padded."""
    overlap_dp: bool | None
    """Whether gradient reduction overlaps the backward pass."""
    overlap_tp: bool | None
    """Whether tensor-parallel collectives overlap matrix products."""
    optimizer_sync: bool | None
    """Whether all ranks end a step before any starts the next (default true)."""
    measured_step_time_ms: float | Iterable[float] | None
    """The time that a step of this job really took, in ms."""
    measured_peak_memory_gib: float | Iterable[float] | None
    """The most that any of its GPUs really had allocated, in GiB."""
