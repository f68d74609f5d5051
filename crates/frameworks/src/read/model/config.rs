//! Translates a Hugging Face `config.json` into pipeplan's settings.

use std::cell::RefCell;
use std::sync::Arc;

use pipeplan_diagnostics::{Document, Entry, FromValue, Missing, Refusal, Role, Source, Value};
use pipeplan_job::{Domain, Key, Unmodelled};
use pipeplan_syntax::nested;

use super::architecture::{Architecture, KNOWN};
use crate::Effects;

static EFFECTS: Effects = Effects::new(include_str!("effects.tsv"));

const LAYERS: &[&str] = &["num_hidden_layers", "n_layer", "num_layers", "n_layers"];
const HIDDEN: &[&str] = &["hidden_size", "n_embd", "n_embed", "d_model"];
const FFN: &[&str] = &["intermediate_size", "n_inner", "d_ff", "ffn_dim", "ffn_hidden_size"];
const HEADS: &[&str] = &["num_attention_heads", "n_head", "num_heads", "n_heads"];
const KV_HEADS: &[&str] = &["num_key_value_heads", "num_kv_heads", "n_head_kv"];
const HEAD_DIM: &[&str] = &["head_dim", "d_kv"];
const POSITIONS: &[&str] = &["n_positions", "max_position_embeddings"];
const EXPERTS: &[&str] = &["num_local_experts", "n_routed_experts", "num_experts"];
const DROPOUTS: &[&str] =
    &["attention_dropout", "attn_pdrop", "resid_pdrop", "hidden_dropout", "dropout", "dropout_rate"];

/// A size that the file lacks, or that belongs to an unknown architecture, is a gap: it stops a prediction and
/// skips the rules that need it. The keys that it is not read from may be settings that a prediction leaves out.
pub(super) fn document(source: &Arc<Source>) -> Result<(Document, Vec<Unmodelled>), Refusal> {
    let name = source.name();
    let keys = nested::well_formed(nested::json(source, Role::Implied)?)?;
    if keys.entries.is_empty() {
        return Err(Refusal::new(format!("{name} is empty, or not a JSON object")));
    }
    let mut config = Config { name, keys: &keys, entries: vec![], asked: RefCell::default() };
    config.copy(Key::Layers, LAYERS)?;
    config.copy(Key::Heads, HEADS)?;
    config.copy(Key::KvHeads, KV_HEADS)?;
    config.copy(Key::Experts, EXPERTS)?;
    config.copy(Key::TiedEmbeddings, &["tie_word_embeddings"])?;
    config.copy(Key::Vocab, &["vocab_size"])?;
    config.copy(Key::Hidden, HIDDEN)?;
    let kind = config.peek::<String>("model_type");
    match KNOWN.iter().find(|(known, _)| Some(*known) == kind.as_deref()) {
        Some((_, architecture)) => config.shape(architecture)?,
        None => {
            config.copy(Key::Ffn, FFN)?;
            config.copy(Key::HeadDim, HEAD_DIM)?;
            let what = match kind {
                Some(kind) => {
                    format!("an architecture that pipeplan can model, and `{kind}` in {name} is not one")
                }
                None => format!("the architecture, and {name} has no `model_type`"),
            };
            let supply =
                "--layers, --hidden, --ffn, --heads, --vocab and --gated-mlp for a plain transformer like it";
            config.set(Key::GatedMlp, Value::Unknown(Missing::new(what, supply)));
        }
    }
    for (key, names) in
        [(Key::Layers, LAYERS), (Key::Heads, HEADS), (Key::Hidden, HIDDEN), (Key::Vocab, &["vocab_size"])]
    {
        config.require(key, names)?;
    }
    let asked = config.asked.take();
    let others = keys.entries.iter().filter(|entry| !entry.key.contains('.') && !asked.contains(&entry.key));
    Ok((Document::new(Role::Implied, config.entries), EFFECTS.unmodelled(&keys, others)))
}

struct Config<'c> {
    name: &'c str,
    keys: &'c Document,
    entries: Vec<Entry>,
    /// The keys that were looked up.
    asked: RefCell<Vec<String>>,
}

impl Config<'_> {
    fn shape(&mut self, architecture: &Architecture) -> Result<(), Refusal> {
        let gated = match self.peek::<String>("feed_forward_proj") {
            Some(projection) => projection.starts_with("gated"),
            None => architecture.gated,
        };
        let on = |name: &str| self.peek::<bool>(name);
        let drops = |name: &&str| self.peek::<f64>(name).is_some_and(|rate| rate > 0.0);
        let is_t5 = architecture.encoder_decoder;
        let switches = [
            (Key::GatedMlp, gated),
            (Key::TiedEmbeddings, on("tie_word_embeddings").unwrap_or(architecture.tied)),
            (Key::Bias, on("mlp_bias").unwrap_or(architecture.bias)),
            (Key::QkvBias, on("attention_bias").unwrap_or(architecture.qkv_bias)),
            (Key::QkNorm, on("use_qk_norm").unwrap_or(architecture.qk_norm)),
            (Key::Dropout, DROPOUTS.iter().any(drops) || (is_t5 && self.keys.get("dropout_rate").is_none())),
        ];
        // Falcon's later layout has grouped heads whatever `multi_query` says.
        let multi_query = on("multi_query").unwrap_or(architecture.multi_query)
            && on("new_decoder_architecture") != Some(true);
        switches.into_iter().for_each(|(key, value)| self.set(key, value));
        if multi_query {
            self.set(Key::KvHeads, 1_u64);
        }
        let sizes = [
            (Key::KvHeads, KV_HEADS, architecture.grouped),
            (Key::HeadDim, HEAD_DIM, architecture.sized_heads),
            (Key::Ffn, FFN, !architecture.classic_ffn),
        ];
        for (key, names, is_needed) in sizes {
            if is_needed {
                self.require(key, names)?;
            } else if !self.has(key) {
                self.copy(key, names)?;
            }
        }
        if architecture.learned_positions {
            // With a table of positions the length is the model's own. Elsewhere it is only a limit.
            if let Some(length) = self.size(POSITIONS)? {
                self.set(Key::Positions, length + architecture.position_offset);
            }
            for key in [Key::Positions, Key::Seq] {
                self.require(key, POSITIONS)?;
            }
        }
        self.copy(Key::EmbeddingDim, &["word_embed_proj_dim"])?;
        if architecture.windowed {
            self.copy(Key::Window, &["sliding_window"])?;
        }
        if architecture.experts {
            self.experts()?;
        }
        if architecture.latent {
            self.latent_attention()?;
        }
        if is_t5 {
            self.two_stacks()?;
        }
        Ok(())
    }

    fn experts(&mut self) -> Result<(), Refusal> {
        self.require(Key::Experts, EXPERTS)?;
        self.require(Key::Topk, &["num_experts_per_tok"])?;
        let widths = ["moe_intermediate_size", "intermediate_size"];
        self.require(Key::ExpertFfn, &widths)?;
        self.copy(Key::DenseLayers, &["first_k_dense_replace"])?;
        self.copy(Key::MoeEvery, &["moe_layer_freq", "decoder_sparse_step"])?;
        self.copy(Key::SharedExpertFfn, &["shared_expert_intermediate_size"])?;
        if let (Some(shared), Some(width)) = (self.size(&["n_shared_experts"])?, self.size(&widths)?) {
            self.set(Key::SharedExpertFfn, shared.saturating_mul(width));
        }
        Ok(())
    }

    fn latent_attention(&mut self) -> Result<(), Refusal> {
        self.require(Key::KvLoraRank, &["kv_lora_rank"])?;
        self.copy(Key::QLoraRank, &["q_lora_rank"])?;
        self.require(Key::RopeHeadDim, &["qk_rope_head_dim"])?;
        self.require(Key::VHeadDim, &["v_head_dim"])?;
        match self.size(&["qk_nope_head_dim"])? {
            Some(plain) => self.set(Key::HeadDim, plain + self.size(&["qk_rope_head_dim"])?.unwrap_or(0)),
            None => self.lacks(Key::HeadDim, "qk_nope_head_dim"),
        }
        Ok(())
    }

    /// pipeplan counts the encoder's and the decoder's layers together.
    fn two_stacks(&mut self) -> Result<(), Refusal> {
        self.require(Key::HeadDim, &["d_kv"])?;
        self.set(Key::RelativeBuckets, self.size(&["relative_attention_num_buckets"])?.unwrap_or(32));
        if let Some(encoder) = self.size(LAYERS)? {
            let decoder = self.size(&["num_decoder_layers"])?.unwrap_or(encoder);
            self.set(Key::Layers, encoder + decoder);
            self.set(Key::DecoderLayers, decoder);
        }
        Ok(())
    }

    fn has(&self, key: Key) -> bool {
        self.entries.iter().any(|entry| entry.key == key.name())
    }

    fn set(&mut self, key: Key, value: impl Into<Value>) {
        self.entries.push(Entry::new(key.name(), value));
    }

    fn copy(&mut self, key: Key, names: &[&str]) -> Result<(), Refusal> {
        if let Some(mut entry) = self.find(names, key.domain())? {
            entry.key = key.name().to_owned();
            self.entries.push(entry);
        }
        Ok(())
    }

    fn require(&mut self, key: Key, names: &[&str]) -> Result<(), Refusal> {
        if !self.has(key) {
            self.copy(key, names)?;
        }
        if !self.has(key) {
            self.lacks(key, names[0]);
        }
        Ok(())
    }

    fn lacks(&mut self, key: Key, name: &str) {
        let what = format!("`{name}`, which {} lacks", self.name);
        self.set(key, Value::Unknown(Missing::new(what, key.flag())));
    }

    fn size(&self, names: &[&str]) -> Result<Option<u64>, Refusal> {
        Ok(self.find(names, Domain::Whole)?.and_then(|entry| entry.value.to()))
    }

    fn peek<T: FromValue>(&self, name: &str) -> Option<T> {
        self.asked.borrow_mut().push(name.to_owned());
        self.keys.get(name)?.value.to()
    }

    /// The first of these keys that is there and not null.
    fn find(&self, names: &[&str], domain: Domain) -> Result<Option<Entry>, Refusal> {
        self.asked.borrow_mut().extend(names.iter().map(|&name| name.to_owned()));
        let mut held = names.iter().filter_map(|name| self.keys.get(name));
        let Some(entry) = held.find(|entry| entry.value != Value::Null) else { return Ok(None) };
        match domain.parse(&entry.value) {
            Ok(Value::List(_)) | Err(_) => {
                let problem = format!("`{}` must be {}, not `{}`", entry.key, domain.expected(), entry.value);
                Err(Refusal::new(problem).at(&entry.span))
            }
            Ok(value) => {
                let mut found = entry.clone();
                found.value = value;
                Ok(Some(found))
            }
        }
    }
}
