//! Python's syntax, by tree-sitter, whose parser keeps its stack on the heap.

use std::ops::ControlFlow;
use std::rc::Rc;
use std::sync::Arc;

use pipeplan_diagnostics::GIVE_FLAGS;
use pipeplan_diagnostics::{Refusal, Source, Span};
use tree_sitter::{Node, ParseOptions, ParseState, Parser, Tree};

pub(super) const MAX_BYTES: usize = 512 << 10;

/// The parser reports progress every 100 operations. Recovery from errors is slow, and only the first is wanted.
const MAX_REPORTS_IN_ERROR: usize = 20;

pub(super) struct Module {
    pub(super) source: Arc<Source>,
    tree: Tree,
}

impl Module {
    pub(super) fn parse(source: &Arc<Source>) -> Result<Rc<Self>, Refusal> {
        let text = source.text().as_bytes();
        if text.len() > MAX_BYTES {
            let message =
                format!("{} is larger than the limit of {} KiB for Python", source.name(), MAX_BYTES >> 10);
            return Err(Refusal::new(message));
        }
        if text.contains(&b'\r') && !text.contains(&b'\n') {
            let message =
                format!("{} ends its lines with CR alone, which pipeplan does not read", source.name());
            return Err(Refusal::new(message).help("save it with LF line ends".to_owned()));
        }
        let mut parser = Parser::new();
        parser
            .set_language(&tree_sitter_python::LANGUAGE.into())
            .map_err(|error| Refusal::new(error.to_string()))?;
        let mut troubles = Vec::new();
        let mut progress = |state: &ParseState| {
            troubles.extend(state.has_error().then(|| state.current_byte_offset()));
            if troubles.len() > MAX_REPORTS_IN_ERROR {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        };
        let options = ParseOptions::new().progress_callback(&mut progress);
        let tree =
            parser.parse_with_options(&mut |at, _| text.get(at..).unwrap_or_default(), None, Some(options));
        let at = match tree {
            Some(tree) if !tree.root_node().has_error() => {
                return Ok(Rc::new(Self { source: Arc::clone(source), tree }));
            }
            Some(tree) => first_error(tree.root_node()),
            None => troubles.first().copied().unwrap_or(0),
        };
        Err(Refusal::new(format!("{} is not Python that pipeplan can parse", source.name()))
            .at(&source.span(at..at + 1)))
    }

    pub(super) fn root(&self) -> Node<'_> {
        self.tree.root_node()
    }
}

fn first_error(root: Node<'_>) -> usize {
    let mut cursor = root.walk();
    while !cursor.node().is_error() && cursor.goto_first_child() {
        while !cursor.node().has_error() && cursor.goto_next_sibling() {}
    }
    cursor.node().start_byte()
}

/// A node's named children, without comments and line continuations.
pub(super) fn parts(node: Node<'_>) -> Vec<Node<'_>> {
    node.named_children(&mut node.walk()).filter(|child| !child.is_extra()).collect()
}

pub(super) fn too_much(span: &Span, what: String) -> Refusal {
    let start = span.source().span(span.bytes().start..span.bytes().start + 1);
    Refusal::new(format!("{} {what}", span.source().name()))
        .at(&start)
        .help(format!("without it, {GIVE_FLAGS}"))
}
