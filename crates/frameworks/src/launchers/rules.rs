//! The rules that several launchers share.

use pipeplan_diagnostics::Rule;

pub(super) static OPTION: Rule = Rule::new("launcher-option");
pub(super) static EXCLUSIVE: Rule = Rule::new("launcher-exclusive-options");
pub(super) static ALLOCATION: Rule = Rule::new("script-allocation");
pub(super) static ONCE_PER_NODE: Rule = Rule::new("launcher-once-per-node");
pub(super) static NODE_RANK: Rule = Rule::new("launcher-node-rank");
pub(super) static RENDEZVOUS: Rule = Rule::new("launcher-rendezvous");
pub(super) static UNUSED_NODES: Rule = Rule::new("launcher-unused-nodes");
