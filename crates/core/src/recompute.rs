//! How a schedule treats recomputation.

/// How a schedule treats recomputation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Recompute {
    /// None unless asked for.
    OnRequest,
    /// Full by default.
    ByDefault,
    /// Full by default, and never on the last stage.
    ExceptLastStage,
    /// The same; and under Merak's ratio, stage `pp - 2` takes the share of stage `pp - 3`.
    Shifted,
}

impl Recompute {
    /// Whether full recomputation is the default.
    pub const fn by_default(self) -> bool {
        !matches!(self, Recompute::OnRequest)
    }

    /// Whether the last stage keeps its activations whatever is asked.
    pub const fn spares_last_stage(self) -> bool {
        matches!(self, Recompute::ExceptLastStage | Recompute::Shifted)
    }
}
