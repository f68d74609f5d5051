//! What must hold of the stages.

use pipeplan_diagnostics::Rule;

pub(super) static STAGES_PP: Rule = Rule::new("stages-pp");
pub(super) static SINGLE_STAGE: Rule = Rule::new("single-stage");
pub(super) static MULTI_STAGE: Rule = Rule::new("multi-stage");
pub(super) static V_TWO_STAGES: Rule = Rule::new("v-two-stages");
pub(super) static LESS_LAYERS: Rule = Rule::new("less-layers");
pub(super) static SPLIT_EXCLUSIVE: Rule = Rule::new("split-exclusive");
pub(super) static SPLIT_LAYERS: Rule = Rule::new("split-layers");
