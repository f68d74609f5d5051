//! pipeplan's own settings. This one table makes the job's fields, the flags, the scenario keys and their schema.

/// Hands the table to a macro. A row is a key, its field, the values that it takes and its help.
macro_rules! with_settings {
    ($make:ident) => { $make! {
    Top {
        Framework framework: Word, "The framework whose rules apply, as `NAME` or `NAME@VERSION`; detected from files";
        IgnoreSettings ignore_settings: Word, "Settings that pipeplan does not model and that you know to leave memory alone, without their dashes and joined by commas";
    }
    Layout {
        Gpus gpus: Count, "The GPU count";
        Dp dp: Count, "The data-parallel size";
        Tp tp: Count, "The tensor-parallel size";
        Pp pp: Count, "The number of pipeline ranks";
        Cp cp: Count, "The context-parallel size";
        Ep ep: Count, "The expert-parallel size";
        ExpertTp expert_tp: Count, "The tensor-parallel size of the routed experts (default tp under Megatron or without expert parallelism, and else 1)";
        RankOrder rank_order: Choice(RankOrder), "The order of the groups, from neighbouring GPUs outwards (default tp-dp-pp)";
        MicroBatch micro_batch: Count, "The micro-batch size, in samples";
        GlobalBatch global_batch: Count, "The global batch size, in samples";
        Microbatches microbatches: Count, "The number of micro-batches in the schedule";
        LaterMicrobatches later_microbatches: Wholes, "The micro-batch counts that a growing batch reaches after its first step; memory is judged at the worst";
        Accum accum: Count, "The accumulation count: the micro-batches, or in torchtitan the repeats of the schedule";
        LayersPerStage layers_per_stage: Wholes, "The layers of each stage, in order";
        PartitionMethod partition_method: Word, "How DeepSpeed cuts the layers into stages: uniform, parameters (the default) or type:REGEX";
        LayerWeights layer_weights: Wholes, "The weight of each layer for DeepSpeed's partitioner: its parameters, or 1 where type:REGEX matches and else 0";
        EmbeddingSlots embedding_slots: Switch, "Whether the embedding and the head each take a layer's place";
        Tokens tokens: Magnitude, "The tokens to train on, such as 300B or 2T, for which `plan` gives days and GPU-hours";
        Candidates candidates: Count, "The number of layouts that `plan` lists (default 5)";
    }
    Schedule {
        Schedule schedule: Name, "The schedule, in pipeplan's or any framework's spelling; see `pipeplan schedules`";
        Chunks chunks: Count, "The number of stages on each rank";
        GroupSize group_size: Count, "The micro-batches that an interleaved schedule runs before it changes chunk";
        MaxActivations max_activations: AmountsOrZero, "The activation limit of a rank, in micro-batches through 1/pp of the model; for `optimize` the default is pp or what the GPU has room for, and a list gives a frontier";
        Placement placement: Choice(Placement), "Where `optimize` lays the stages (default linear, or that of the job's schedule)";
        Effort effort: AmountOrZero, "The work of a search, as a multiple of its default; the same answer on any machine";
        TimeLimit time_limit: Amount, "The seconds after which `optimize` keeps the best so far; without --effort, it searches that long";
        Reorder reorder: Switch, "Whether `optimize` also chooses the order of micro-batches that differ in size";
        BlockingSends blocking_sends: Switch, "Whether a send waits for its receive";
    }
    Costs {
        Forward forward: Amounts, "The forward time in ms through 1/pp of the model, or a list by stage (default 1)";
        Backward backward: Amounts, "The whole backward time in ms, or a list (default twice forward)";
        Weight weight: AmountsOrZero, "The weight-gradient part of backward in ms, or a list (default half)";
        Slices slices: Count, "The number of equal slices of the model that a list of this length describes, whatever the stages";
        Comm comm: Delays, "The delay between ranks in ms, or a list with one for each boundary between stages (default 0)";
        MicrobatchScale microbatch_scale: Amounts, "The time and activations of each micro-batch, as multiples of the stated ones";
        RankScale rank_scale: Amounts, "The time of each pipeline rank, as a multiple";
        Jitter jitter: Share, "The random variation of every action's time, as a standard deviation: 0.05 is 5%";
        Samples samples: Count, "The number of steps to simulate for --jitter (default 1000) or --seq-lengths (default one pass over the file, and at least 100)";
        Seed seed: Whole, "The seed of --jitter and of the shuffling of --seq-lengths (default 0)";
        Overlap overlap: Amount, "The time of an overlapped pair in ms (default the sum of its parts)";
        WeightMemory weight_memory: Share, "The share of an activation still held between I and W (default 1)";
    }
    Model {
        Model model: Word, "The model: a preset (see `pipeplan models`) or a Hugging Face config.json";
        ModelConfig model_config: Word, "The path of a Hugging Face config.json";
        Layers layers: Count, "The number of transformer layers";
        Hidden hidden: Count, "The hidden size";
        Ffn ffn: Count, "The feed-forward size";
        Heads heads: Count, "The number of attention heads";
        KvHeads kv_heads: Count, "The number of key/value heads";
        HeadDim head_dim: Count, "The size of one head";
        Vocab vocab: Count, "The vocabulary size";
        Seq seq: Count, "The sequence length";
        GatedMlp gated_mlp: Switch, "Whether the feed-forward block is gated";
        TiedEmbeddings tied_embeddings: Switch, "Whether the embedding and the head share their weights";
        EmbeddingDim embedding_dim: Count, "The width of the embedding and the head, which are projected to and from the hidden size if it differs (default hidden)";
        Experts experts: Whole, "The number of experts; 0 for a dense model";
        Topk topk: Count, "The number of experts that each token visits";
        ExpertFfn expert_ffn: Count, "The feed-forward size of one expert";
        SharedExpertFfn shared_expert_ffn: Whole, "The feed-forward size of all shared experts together";
        DenseLayers dense_layers: Whole, "The number of leading layers without experts";
        MoeEvery moe_every: Count, "The period of the layers that have experts (default 1)";
        Positions positions: Whole, "The rows of a learned position embedding; 0 for rotary or ALiBi";
        Bias bias: Switch, "Whether linear layers and norms have biases (default true unless the feed-forward block is gated)";
        QkvBias qkv_bias: Switch, "Whether the query, key and value projections have biases";
        QkNorm qk_norm: Switch, "Whether queries and keys are normalised";
        Dropout dropout: Switch, "Whether training uses dropout (default true unless the feed-forward block is gated)";
        Window sliding_window: Whole, "The length of a sliding attention window; 0 for none";
        KvLoraRank kv_lora_rank: Whole, "The size of latent attention's compressed keys and values";
        QLoraRank q_lora_rank: Whole, "The size of latent attention's compressed queries";
        RopeHeadDim rope_head_dim: Whole, "The rotary part of a head in latent attention, which head_dim includes";
        VHeadDim v_head_dim: Count, "The size of one value head (default head_dim)";
        DecoderLayers decoder_layers: Whole, "The number of layers, among all, that form the decoder of an encoder-decoder model";
        DecoderSeq decoder_seq: Count, "The decoder's sequence length (default seq)";
        RelativeBuckets relative_buckets: Whole, "The buckets of T5's relative position bias";
        LayerMixers layer_mixers: Choices(Mixer), "How each layer mixes its tokens, as a list that repeats (default attention, or window with sliding_window)";
        LayerMlps layer_mlps: Choices(FeedForward), "The feed-forward block of each layer, as a list that repeats (default from experts, dense_layers and moe_every)";
        FullAttentionEvery full_attention_every: Whole, "The period of the layers that attend to everything, where the others use sliding_window; 0 for none";
        FullHeadDim full_head_dim: Count, "The size of one head in the layers without a window (default head_dim)";
        FullKvHeads full_kv_heads: Count, "The number of key/value heads in the layers without a window (default kv_heads)";
        KeysAsValues keys_as_values: Switch, "Whether the layers without a window use their keys as values";
        KvSharedLayers kv_shared_layers: Whole, "The number of last layers that take their keys and values from earlier ones";
        KvSharedFfn kv_shared_ffn: Count, "The feed-forward size of those layers (default ffn)";
        AttentionGate attention_gate: Switch, "Whether attention's output has a gate";
        AttentionDropout attention_dropout: Switch, "Whether attention's probabilities have dropout (default dropout)";
        IndexHeads index_heads: Whole, "The number of heads with which sparse attention picks its keys";
        IndexHeadDim index_head_dim: Whole, "The size of one such head";
        IndexTopk index_topk: Whole, "The number of keys that sparse attention picks for a query";
        StateHeads state_heads: Count, "The number of heads of a Mamba-2 mixer, or of value heads of a DeltaNet";
        StateHeadDim state_head_dim: Count, "The size of one such head";
        StateSize state_size: Count, "The state size of a Mamba-2 mixer, or the size of a DeltaNet's key head";
        StateGroups state_groups: Count, "The number of groups of a Mamba-2 mixer, or of key heads of a DeltaNet";
        ExpertLatent expert_latent: Whole, "The size of the space in which the routed experts work; 0 for the hidden size";
        Activation activation: Choice(Activation), "The feed-forward block's activation, as far as eager code tells them apart (default gelu, which stands for silu too)";
        PostNorms post_norms: Switch, "Whether a norm follows each block, besides the one before it";
        LogitSoftcap logit_softcap: Switch, "Whether a tanh caps the logits";
        FusedQkv fused_qkv: Switch, "Whether one module makes queries, keys and values, and so has one adapter";
        FusedGate fused_gate: Switch, "Whether one module makes both branches of a gated feed-forward block";
        LayerEmbeddingDim layer_embedding_dim: Whole, "The width of the embedding that each layer has for itself";
        MtpLayers mtp_layers: Whole, "The number of multi-token prediction layers, which follow the last layer";
        MtpShared mtp_shared: Switch, "Whether the multi-token layers share one layer's weights";
        CheckpointDtype checkpoint_dtype: Choice(Dtype), "The type in which the weights are stored, for a program that loads them as they are";
        VisionParameters vision_parameters: AmountOrZero, "The parameters of the towers for images and sound";
        VisionLayers vision_layers: Whole, "The number of layers of the vision tower";
        VisionHidden vision_hidden: Whole, "The hidden size of the vision tower";
        VisionTokens vision_tokens: Whole, "The number of image patches in a sample, before any merging; 0 for text alone";
    }
    Cluster {
        Gpu gpu: Names, "The GPU preset, or a list with one for each pipeline rank; see `pipeplan gpus`";
        GpusPerNode gpus_per_node: Count, "The number of GPUs in a node";
        NvlinkDomain nvlink_domain: Count, "The number of GPUs that fast links join, where they reach beyond a node";
        NetworkGbps network_gbps: Amount, "The network speed of one GPU, in Gb/s";
        GpuGeneration gpu_generation: Choice(Generation), "The GPU family whose kernel efficiencies apply";
        GpuTflops gpu_tflops: Amount, "The GPU's dense 16-bit peak, in TFLOP/s";
        GpuFp8Tflops gpu_fp8_tflops: Amount, "The GPU's dense fp8 peak, in TFLOP/s";
        GpuFp32Tflops gpu_fp32_tflops: Amount, "The GPU's fp32 peak without TF32, in TFLOP/s (default a sixteenth of gpu_tflops)";
        GpuWatts gpu_watts: Amount, "The GPU's rated power, in W";
        PowerWatts power_watts: Amount, "The power to which each GPU is capped, in W (default gpu_watts)";
        GpuMemoryGib gpu_memory_gib: Amount, "The GPU's memory, in GiB as PyTorch reports it";
        GpuMemoryGbs gpu_memory_gbs: Amount, "The GPU's memory bandwidth, in GB/s";
        LinkGbs link_gbs: Amount, "The speed from one GPU to the others of its node, in GB/s one way";
        PeerGbs peer_gbs: Amount, "The speed from one GPU to a single other, in GB/s one way (default link_gbs)";
        HostLinkGbs host_link_gbs: Amount, "The speed from one GPU to its host, in GB/s one way";
        HostMemoryGib host_memory_gib: Amount, "The host memory of a node, in GiB";
    }
    Training {
        SeqLengths seq_lengths: Word, "A file with the length of each sample in tokens, one a line";
        Packing packing: Choice(Packing), "How the samples of --seq-lengths become micro-batches (default as the framework's usual loader)";
        MaxTokens max_tokens: Count, "The budget of tokens for a micro-batch, which implies --packing budget";
        Shuffle shuffle: Switch, "Whether the samples of --seq-lengths are shuffled before each pass (default true)";
        Dtype dtype: Choice(Dtype), "The precision of the matrix products";
        Tf32 tf32: Switch, "Whether fp32 matrix products run on tensor cores in TF32 (default false, as in PyTorch)";
        Recompute recompute: Choice(Recompute), "What a backward recomputes";
        RecomputeRatio recompute_ratio: Shares, "The recomputed share of the first stage, which tapers as in Merak, or a list by stage";
        RecomputeInterval recompute_interval: Count, "The number of layers that full recomputation rebuilds from one saved input (default 1)";
        SequenceParallel sequence_parallel: Switch, "Whether sequence parallelism is on";
        FlashAttention flash_attention: Switch, "Whether attention is fused";
        AttentionKernel attention_kernel: Choice(AttentionKernel), "The kernel of fused attention (default cudnn, or flash2 in plain PyTorch under a framework)";
        FusedKernels fused_kernels: Switch, "Whether norms and activations are fused as in Megatron, and not eager PyTorch";
        FusedLoss fused_loss: Switch, "Whether the loss works on the logits in place, without fp32 copies";
        CompiledLoss compiled_loss: Switch, "Whether a loss that is not in place is compiled, as Megatron's native fusion is: faster, with one more fp32 copy of the logits";
        ChunkedLoss chunked_loss: Switch, "Whether the head and the loss run on a few tokens at a time, so that the logits never exist whole";
        VocabMultiple vocab_multiple: Count, "The multiple to which each GPU's part of the vocabulary is padded (default 128)";
        CudaGraphs cuda_graphs: Switch, "Whether kernels are replayed from CUDA graphs";
        RecomputeModules recompute_modules: Choices(Recomputed), "The modules that selective recomputation repeats, by Megatron's names (default core_attn)";
        DistributeSavedActivations distribute_saved_activations: Switch, "Whether the input that a recomputed layer keeps is split over the tensor-parallel group";
        SelectiveOps selective_ops: Switch, "Whether selective recomputation keeps attention and every second matrix product and redoes the rest, as torchtitan's does";
        Optimizer optimizer: Choice(Optimizer), "The optimizer (default adam)";
        FusedOptimizer fused_optimizer: Switch, "Whether plain PyTorch's Adam is one kernel, which needs no copy of the moments (default false, as in PyTorch)";
        PrecisionAwareOptimizer precision_aware_optimizer: Switch, "Whether master weights take 16 bits, and 16-bit gradients need no fp32 copy";
        MasterWeights master_weights: Choice(MasterWeights), "The place of the fp32 weights: a copy in the optimizer, the model's own, or none (default by the framework, or else by gradient_storage)";
        Autocast autocast: Switch, "Whether eager 16-bit code runs under autocast (default true)";
        GradientStorage gradient_storage: Choice(GradientStorage), "The way that gradients are held: in one buffer as in Megatron, in buckets as in DeepSpeed, or in tensors as in plain PyTorch and FSDP (default by the framework, or else by the other settings)";
        DeferredHeadGradients deferred_head_gradients: Whole, "The number of micro-batches whose weight gradient in the head waits until the pipeline drains";
        Fp32Gradients fp32_gradients: Switch, "Whether gradients add up in fp32 and not in 16 bits (default true, except under DeepSpeed, Accelerate and in Megatron's fp16)";
        Fp8Params fp8_params: Switch, "Whether fp8 weights replace the 16-bit ones and are not copies of them (default true, except under Megatron)";
        Fp8Recipe fp8_recipe: Choice(Fp8Recipe), "The part of a tensor that shares one scale in fp8 (default tensorwise)";
        ZeroStage zero_stage: Level(3), "The ZeRO stage";
        ShardSize shard_size: Count, "The number of data-parallel GPUs that share one copy of the sharded state, as in HSDP (default all)";
        ReshardAfterForward reshard_after_forward: Switch, "Whether gathered weights are freed after a layer's forward (default true, except in a pipeline)";
        DeferGradientReduction defer_gradient_reduction: Switch, "Whether whole gradients add up over the micro-batches before they are sharded (default false, except for FSDP in a pipeline and under the Trainer)";
        FsdpVersion fsdp_version: Level(2), "The version of PyTorch's FSDP, of which the first keeps more for frozen layers (default 1)";
        OffloadOptimizer offload_optimizer: Switch, "Whether the optimizer state lives on the host";
        OffloadFraction offload_fraction: Share, "The share of the optimizer state that offload_optimizer moves to the host (default 1)";
        OffloadParams offload_params: Switch, "Whether ZeRO-3 keeps the weights on the host";
        OffloadActivations offload_activations: Share, "The share of the layers' saved tensors that waits on the host (default 0)";
        OffloadModules offload_modules: Choices(Offloaded), "The modules whose saved inputs wait on the host, by Megatron's names";
        ZeroInit zero_init: Switch, "Whether ZeRO-3 shards the model while it is built (default true)";
        LoraRank lora_rank: Whole, "The rank of the LoRA adapters, with all else frozen; 0 trains everything";
        LoraTargets lora_targets: Choices(LoraTarget), "The projections that have adapters (default all)";
        LoraDropout lora_dropout: Switch, "Whether each adapter's input has dropout";
        WeightBits weight_bits: Level(16), "The bits of a frozen weight under LoRA: 4 or 8 where it is quantised (default 16)";
        FreezeVision freeze_vision: Switch, "Whether the vision tower is frozen";
        MoeDispatcher moe_dispatcher: Choice(Dispatcher), "The way that tokens reach their experts (default alltoall)";
        GroupedGemm grouped_gemm: Switch, "Whether a GPU's experts run as one grouped product (default true)";
        BalancedRouting balanced_routing: Switch, "Whether every expert is forced to get the same number of tokens, as in benchmarks";
        ExpertCapacity expert_capacity: Amount, "The multiple of its even share to which each expert's tokens are cut or padded";
        OverlapDp overlap_dp: Switch, "Whether gradient reduction overlaps the backward pass";
        OverlapTp overlap_tp: Switch, "Whether tensor-parallel collectives overlap matrix products";
        OptimizerSync optimizer_sync: Switch, "Whether all ranks end a step before any starts the next (default true)";
    }
    Measured {
        MeasuredStepTimeMs measured_step_time_ms: Amount, "The time that a step of this job really took, in ms";
        MeasuredPeakMemoryGib measured_peak_memory_gib: Amount, "The most that any of its GPUs really had allocated, in GiB";
    }
    Calibration {
        CalibrationVersion calibration_version: Whole, "The version of the calibration";
        CalibrationGpu calibration_gpu: Word, "The GPU that it was learnt on, which is the only one that it holds for";
        CalibrationGpusPerNode calibration_gpus_per_node: Count, "The number of GPUs in a node, for a job that does not state it";
        CalibrationNetworkGbps calibration_network_gbps: Amount, "The network speed in Gb/s, for a job that does not state it";
        CalibrationOverall calibration_overall: Amount, "The time of all work, as a multiple of its default";
        CalibrationMatmul calibration_matmul: Amount, "The further multiple for matrix products";
        CalibrationFp8 calibration_fp8: Amount, "The multiple for matrix products in fp8, on top of matmul";
        CalibrationAttention calibration_attention: Amount, "The further multiple for attention";
        CalibrationMemoryBound calibration_memory_bound: Amount, "The further multiple for memory-bound kernels";
        CalibrationExperts calibration_experts: Amount, "The further multiple for the experts' grouped products and exchanges";
        CalibrationLink calibration_link: Amount, "The further multiple for transfers inside a node";
        CalibrationNetwork calibration_network: Amount, "The further multiple for transfers between nodes";
        CalibrationHost calibration_host: Amount, "The further multiple for the host's work";
        CalibrationExtraMemoryGib calibration_extra_memory_gib: AmountOrZero, "The memory in GiB that runs needed beyond their prediction, which is taken off the usable memory";
        CalibrationError calibration_error: Share, "The mean relative error to expect of a step time";
        CalibrationKinds calibration_kinds: Word, "The kinds of job that this error holds for, joined by commas";
        CalibrationRuns calibration_runs: Word, "The runs that it was learnt on, one a line";
    }
    } };
}

pub(crate) use with_settings;
