//! Settings that take one of a few words.

use pipeplan_diagnostics::{FromValue, Value};

/// An enum with a word for each variant.
pub(crate) trait Choice: Copy + 'static {
    /// The words, in the order of the variants.
    const WORDS: &'static [&'static str];
}

macro_rules! choices {
    ($($(#[$about:meta])* $name:ident { $($(#[$meaning:meta])* $variant:ident $word:literal,)* })*) => {$(
        $(#[$about])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum $name {
            $($(#[$meaning])* $variant,)*
        }

        impl $name {
            /// Every variant.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// The word that a flag takes for it.
            pub fn word(self) -> &'static str {
                Self::WORDS[self as usize]
            }

            /// The variant of this word.
            pub fn named(word: &str) -> Option<Self> {
                Self::ALL.iter().copied().find(|variant| variant.word() == word)
            }
        }

        impl Choice for $name {
            const WORDS: &'static [&'static str] = &[$($word),*];
        }

        impl FromValue for $name {
            const EXPECTED: &'static str = concat!("one of", $(" ", $word),*);

            fn from_value(value: &Value) -> Option<Self> {
                Self::named(&value.to::<String>()?)
            }
        }

        impl From<$name> for Value {
            fn from(choice: $name) -> Self {
                choice.word().into()
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str(self.word())
            }
        }
    )*};
}

choices! {
    /// The type of the matrix products.
    Dtype {
        /// Everything in 32 bits.
        Fp32 "fp32",
        /// Mixed precision with loss scaling.
        Fp16 "fp16",
        /// Mixed precision.
        Bf16 "bf16",
        /// bf16, with the layers' linear products in fp8.
        Fp8 "fp8",
    }

    /// What a recomputed layer drops in its forward and makes again for its backward.
    Recompute {
        /// Nothing.
        None "none",
        /// Attention's scores, or what `selective_ops` says.
        Selective "selective",
        /// All but its input.
        Full "full",
    }

    /// The groups from nearest to farthest. Context and expert parallelism come right after tp.
    RankOrder {
        /// Every framework's default: pipeline neighbours are the farthest apart.
        TpDpPp "tp-dp-pp",
        /// Data-parallel peers are the farthest apart.
        TpPpDp "tp-pp-dp",
    }

    /// How samples of different lengths become micro-batches.
    Packing {
        /// Each sample is padded to a whole sequence.
        Pad "pad",
        /// The samples of a micro-batch are padded to its longest.
        Longest "longest",
        /// The samples of a micro-batch are joined without padding.
        Unpadded "unpadded",
        /// Whole samples fill each sequence until the next does not fit, and the rest is padding.
        Pack "pack",
        /// All samples are joined, and cut into sequences.
        Concatenate "concatenate",
        /// A replica's samples are dealt over as many micro-batches as a budget of tokens calls for.
        Budget "budget",
    }

    /// Where the optimiser lays the stages.
    Placement {
        /// One on each rank.
        Linear "linear",
        /// Round the ranks, several times.
        Looped "looped",
        /// Down the ranks and back.
        V "v",
    }

    /// A family of GPUs whose kernels reach the same share of their peak.
    Generation {
        /// V100.
        Volta "volta",
        /// T4.
        Turing "turing",
        /// A100, RTX 3090.
        Ampere "ampere",
        /// H100, H200.
        Hopper "hopper",
        /// B200.
        Blackwell "blackwell",
        /// MI300X.
        Cdna3 "cdna3",
    }
}

impl Dtype {
    /// The type of everything but the layers' linear products.
    #[must_use]
    pub fn wide(self) -> Self {
        if self == Self::Fp8 { Self::Bf16 } else { self }
    }

    /// The bytes of one number.
    pub fn bytes(self) -> f64 {
        match self {
            Self::Fp32 => 4.0,
            Self::Fp16 | Self::Bf16 => 2.0,
            Self::Fp8 => 1.0,
        }
    }
}

impl From<Placement> for pipeplan_core::Placement {
    fn from(placement: Placement) -> Self {
        match placement {
            Placement::Linear => Self::Linear,
            Placement::Looped => Self::Looped,
            Placement::V => Self::V,
        }
    }
}
