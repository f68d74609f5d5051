//! The model that the arguments describe.

use pipeplan_diagnostics::Value;
use pipeplan_job::{FeedForward, Field, Job, Key, Known, Lookup, Origin, Setting};

use super::args::Args;
use super::flags::*;
use super::layout::hybrid_segments;
use super::pattern::expert_layers;
use super::usage::required;
use crate::Review;

/// The vocabulary of GPT-2's tokenizer, which the examples use.
const GPT2_VOCAB: u64 = 50257;

struct Filler<'f> {
    job: &'f mut Job,
    /// Whether `--model` describes the model, so that Megatron's defaults do not.
    has_preset: bool,
}

type Pick<T> = fn(&mut Job) -> &mut Field<T>;

impl Filler<'_> {
    fn put<T: Clone + Into<Value>>(&mut self, field: Pick<T>, known: Known<T>) {
        if !self.has_preset || known.as_ref().is_ok_and(|setting| setting.origin.is_given()) {
            field(self.job).fill(&known);
        }
    }

    fn put_given(&mut self, field: Pick<u64>, found: Lookup<u64>) {
        found.optional().transpose().into_iter().for_each(|known| self.put(field, known));
    }
}

fn negated(known: Known<bool>) -> Known<bool> {
    known.map(|setting| setting.with(!setting.value))
}

pub(super) fn fill(review: &mut Review<'_>, args: &Args) {
    let needed = [
        (Key::Layers, layers(args)),
        (Key::Hidden, args.lookup(HIDDEN)),
        (Key::Heads, args.lookup(HEADS)),
        (Key::Seq, args.either(SEQ, ENCODER_SEQ)),
    ];
    for (key, found) in needed {
        let known = required(review, args, key, found);
        review.job.count_mut(key).fill(&known);
    }
    let has_preset = [Key::Model, Key::ModelConfig].iter().any(|&key| review.docs.stated(key).is_some());
    let mut model = Filler { job: &mut review.job, has_preset: has_preset || args.is_translated };
    model.put(|job| &mut job.gated_mlp, args.any(&[SWIGLU, QUICK_GEGLU, GLU]));
    model.put(|job| &mut job.ffn, ffn(model.job, args));
    model.put(|job| &mut job.vocab, vocab(args));
    model.put(|job| &mut job.tied_embeddings, negated(args.any(&[UNTIED])));
    model.put(|job| &mut job.bias, negated(args.any(&[NO_BIAS])));
    model.put(|job| &mut job.qkv_bias, args.any(&[QKV_BIAS]));
    model.put(|job| &mut job.qk_norm, args.any(&[QK_NORM]));
    model.put(|job| &mut job.dropout, drops(args, HIDDEN_DROPOUT));
    model.put(|job| &mut job.attention_dropout, drops(args, ATTENTION_DROPOUT));
    model.put(|job| &mut job.positions, positions(args));
    model.put_given(|job| &mut job.decoder_layers, args.lookup(DECODER_LAYERS));
    model.put_given(|job| &mut job.decoder_seq, args.lookup(DECODER_SEQ));
    attention(&mut model, args);
    experts(&mut model, args);
}

fn layers(args: &Args) -> Lookup<u64> {
    if let Lookup::Found(pattern) = args.either::<String>(HYBRID_PATTERN, HYBRID_OVERRIDE) {
        return Lookup::Found(Setting {
            value: hybrid_segments(&pattern.value).iter().sum::<u64>().max(1),
            origin: Origin { key: "the pattern's layer count".into(), ..pattern.origin },
        });
    }
    match (args.either::<u64>(LAYERS, ENCODER_LAYERS), args.lookup::<u64>(DECODER_LAYERS)) {
        (Lookup::Found(encoder), Lookup::Found(decoder)) => {
            Lookup::Found(Setting::derived("layers", encoder.value + decoder.value))
        }
        (layers, _) => layers,
    }
}

fn ffn(job: &Job, args: &Args) -> Known<u64> {
    if let Some(given) = args.given(FFN)? {
        return Ok(given);
    }
    let hidden = job.hidden.need()?.value;
    args.or(FFN, if args.has(SWIGLU)? { hidden * 8 / 3 / 64 * 64 } else { 4 * hidden })
}

fn vocab(args: &Args) -> Known<u64> {
    if let Some(given) = [FORK_VOCAB, PADDED_VOCAB, VOCAB].iter().find_map(|flag| args.given(flag).ok()?) {
        return Ok(given);
    }
    let is_gpt2 = match args.given::<String>(TOKENIZER) {
        Ok(Some(tokenizer)) => tokenizer.value == "GPT2BPETokenizer",
        _ => args
            .given::<Vec<String>>(VOCAB_FILE)
            .is_ok_and(|path| path.is_some_and(|path| path.value.concat().contains("gpt2"))),
    };
    if is_gpt2 { args.or(VOCAB, GPT2_VOCAB) } else { Err(Key::Vocab.missing()) }
}

fn drops(args: &Args, flag: &Flag) -> Known<bool> {
    args.or(flag, 0.1_f64).map(|rate| rate.with(rate.value > 0.0))
}

fn positions(args: &Args) -> Known<u64> {
    let kind = args.or(POSITION_TYPE, "learned_absolute".to_owned())?;
    if kind.value.ends_with("absolute") && !args.any(&[ROTARY, NO_POSITIONS])?.value {
        return args.or(MAX_POSITIONS, 0).map(|rows| kind.with(rows.value));
    }
    Ok(kind.with(0))
}

fn attention(model: &mut Filler<'_>, args: &Args) {
    model.put_given(|job| &mut job.head_dim, args.lookup(HEAD_DIM));
    match args.has(GQA) {
        Ok(true) => model.put(|job| &mut job.kv_heads, args.or(QUERY_GROUPS, 1_u64)),
        Ok(false) => model.put_given(|job| &mut job.kv_heads, args.lookup(KV_HEADS)),
        Err(missing) => model.put(|job| &mut job.kv_heads, Err(missing)),
    }
    if args.has(MLA) == Ok(true) {
        let rope = args.or(ROPE_HEAD_DIM, 64_u64);
        let whole =
            args.or(QK_HEAD_DIM, 128_u64).and_then(|plain| Ok(plain.with(plain.value + rope.clone()?.value)));
        model.put(|job| &mut job.head_dim, whole);
        model.put(|job| &mut job.rope_head_dim, rope);
        model.put(|job| &mut job.v_head_dim, args.or(V_HEAD_DIM, 128_u64));
        model.put(|job| &mut job.kv_lora_rank, args.or(KV_LORA_RANK, 32_u64));
        model.put_given(|job| &mut job.q_lora_rank, args.lookup(Q_LORA_RANK));
    }
}

fn experts(model: &mut Filler<'_>, args: &Args) {
    // Megatron-DeepSpeed takes a count for each layer, and 1 for a dense model.
    let least = if args.fork { 2 } else { 1 };
    let experts = args.or::<Vec<u64>>(EXPERTS, vec![]);
    let experts = experts
        .map(|counts| counts.with(counts.value.iter().copied().filter(|&n| n >= least).max().unwrap_or(0)));
    model.put(|job| &mut job.experts, experts);
    if model.job.experts.get().is_none_or(|experts| experts == 0) {
        return;
    }
    model.put_given(|job| &mut job.expert_ffn, args.lookup(EXPERT_FFN));
    model.put_given(|job| &mut job.shared_expert_ffn, args.lookup(SHARED_EXPERT_FFN));
    if args.fork {
        model.put(|job| &mut job.topk, args.or(FORK_TOPK, 1_u64));
        model.put(|job| &mut job.moe_every, args.or(EXPERT_INTERVAL, 2_u64));
        return;
    }
    model.put(|job| &mut job.topk, args.or(TOPK, 2_u64));
    match args.given::<String>(MOE_LAYERS) {
        Ok(None) => {}
        Ok(Some(text)) => match expert_layers(&text.value) {
            Some(layers) => {
                let mlp = |has_experts| if has_experts { FeedForward::Experts } else { FeedForward::Dense };
                model.put(|job| &mut job.layer_mlps, Ok(text.with(layers.into_iter().map(mlp).collect())));
            }
            None => {
                // Megatron starts each period with its layer of experts.
                let period = text.value.parse::<usize>().unwrap_or(1).clamp(1, 1 << 16);
                let mut layers = vec![FeedForward::Dense; period];
                layers[0] = FeedForward::Experts;
                model.put(|job| &mut job.layer_mlps, Ok(text.with(layers)));
            }
        },
        Err(missing) => model.put(|job| &mut job.moe_every, Err(missing)),
    }
}
