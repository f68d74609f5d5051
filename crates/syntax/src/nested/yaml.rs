//! YAML as PyYAML's `safe_load` reads it: version 1.1, with merge keys, one document and no tabs between tokens.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::rc::Rc;

use granit_parser::{ErrorKind, Event, Parser, ScalarStyle, ScanError, StrInput, Tag};
use pipeplan_diagnostics::{FlawKind, Value};

use super::tree::{Builder, Content, Member, Node, Stop};

const TAB: &str = "it has a tab where YAML takes only spaces";

pub(super) fn parse(builder: &mut Builder<'_>) -> Result<Rc<Node>, Stop> {
    let events = Parser::new_from_str(builder.source.text());
    let mut loader = Loader { builder, events, anchors: HashMap::new(), verbatim: vec![] };
    let mut root = None;
    loop {
        match loader.next()? {
            (Event::StreamEnd { .. }, _) => break,
            (Event::DocumentStart { .. }, bytes) if root.is_some() => {
                return Err(loader.builder.syntax("a second document starts here", bytes));
            }
            (event, bytes) if event.is_node() => root = Some(loader.node(event, bytes, 0)?),
            _ => {}
        }
    }
    loader.find_tab();
    root.ok_or_else(|| loader.builder.syntax("it is empty", 0..0))
}

struct Loader<'b, 's> {
    builder: &'b mut Builder<'s>,
    events: Parser<'s, StrInput<'s>>,
    anchors: HashMap<usize, Rc<Node>>,
    /// The comments and quoted scalars, in which a tab is allowed.
    verbatim: Vec<Range<usize>>,
}

impl<'s> Loader<'_, 's> {
    fn next(&mut self) -> Result<(Event<'s>, Range<usize>), Stop> {
        loop {
            let Some(next) = self.events.next_event() else { return Ok((Event::stream_end(), 0..0)) };
            let (event, span) = next.map_err(|error| self.stop(&error))?;
            let bytes = span.byte_range().unwrap_or_default();
            match event {
                Event::Comment { .. } => self.verbatim.push(bytes),
                Event::Scalar { style, .. } if !matches!(style, ScalarStyle::Plain { .. }) => {
                    self.verbatim.push(bytes.clone());
                    return Ok((event, bytes));
                }
                _ => return Ok((event, bytes)),
            }
        }
    }

    fn stop(&self, error: &ScanError) -> Stop {
        let at = error.marker().byte_offset().unwrap_or(0);
        let what = match error.kind() {
            ErrorKind::TabNotAllowed
            | ErrorKind::TabInBlockIndentation
            | ErrorKind::TabInIndentation
            | ErrorKind::TabInPlainScalar => TAB.into(),
            _ => error.info(),
        };
        let depth = if matches!(error.kind(), ErrorKind::RecursionLimitExceeded) { usize::MAX } else { 0 };
        self.builder.check_depth(depth, at).err().unwrap_or_else(|| self.builder.syntax(&what, at..at + 1))
    }

    /// YAML 1.2 allows a tab after a colon or a value, and PyYAML does not.
    fn find_tab(&mut self) {
        self.verbatim.sort_by_key(|bytes| bytes.start);
        let allowed = |at: &usize| {
            let before = &self.verbatim[..self.verbatim.partition_point(|bytes| bytes.start <= *at)];
            before.last().is_some_and(|bytes| bytes.contains(at))
        };
        if let Some(at) =
            self.builder.source.text().match_indices('\t').map(|(at, _)| at).find(|at| !allowed(at))
        {
            let flaw = self.builder.flaw(FlawKind::Mended, TAB, at..at + 1, "a tab");
            self.builder.flaws.push(flaw);
        }
    }

    fn node(&mut self, event: Event<'s>, bytes: Range<usize>, depth: usize) -> Result<Rc<Node>, Stop> {
        self.builder.check_depth(depth, bytes.start)?;
        if let Some(id) = event.alias_id() {
            let inside =
                || self.builder.syntax("this alias is inside the value that it names", bytes.clone());
            return self.builder.alias(self.anchors.get(&id).ok_or_else(inside)?, bytes.start);
        }
        if event.tag().is_some_and(|tag| !tag.is_yaml_core_schema()) {
            return Err(self.builder.syntax("this value has a tag that is not one of YAML's own", bytes));
        }
        let (content, end) = match event.scalar() {
            Some((text, style)) => (Content::Scalar(scalar(text, style, event.tag())), bytes.end),
            None => {
                let (items, end) = self.items(depth)?;
                let section = matches!(event, Event::MappingStart { .. });
                (if section { Content::Section(members(&items)) } else { Content::List(items) }, end)
            }
        };
        let node = self.builder.node(content, bytes.start..end)?;
        self.anchors.extend(event.anchor_id().map(|id| (id, Rc::clone(&node))));
        Ok(node)
    }

    /// The nodes up to the end of a sequence or mapping, and where that is.
    fn items(&mut self, depth: usize) -> Result<(Vec<Rc<Node>>, usize), Stop> {
        let mut items = Vec::new();
        loop {
            match self.next()? {
                (event, bytes) if event.is_node() => items.push(self.node(event, bytes, depth + 1)?),
                (_, bytes) => return Ok((items, bytes.end)),
            }
        }
    }
}

/// Pairs keys with values. A merge key adds the members that are not there yet.
fn members(items: &[Rc<Node>]) -> Vec<Member> {
    let member = |pair: &[Rc<Node>]| {
        let name = if let Content::Scalar(name) = &pair[0].content { name.to_string() } else { "?".into() };
        Member { name: name.into(), name_bytes: pair[0].bytes.clone(), node: Rc::clone(&pair[1]) }
    };
    let (merges, mut members): (Vec<_>, Vec<_>) =
        items.chunks_exact(2).map(member).partition(|member| &*member.name == "<<");
    let mut names: HashSet<Rc<str>> = members.iter().map(|member| Rc::clone(&member.name)).collect();
    for merge in &merges {
        let single = std::slice::from_ref(&merge.node);
        for node in if let Content::List(nodes) = &merge.node.content { nodes } else { single } {
            if let Content::Section(merged) = &node.content {
                members.extend(merged.iter().filter(|member| names.insert(Rc::clone(&member.name))).cloned());
            }
        }
    }
    members
}

fn scalar(text: &str, style: ScalarStyle, tag: Option<&Tag>) -> Value {
    if tag.map_or(!matches!(style, ScalarStyle::Plain { .. }), |tag| tag.is_yaml_core_schema_tag("str")) {
        return text.into();
    }
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Value::Null,
        "true" | "True" | "TRUE" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" => Value::Bool(true),
        "false" | "False" | "FALSE" | "no" | "No" | "NO" | "off" | "Off" | "OFF" => Value::Bool(false),
        _ => number(text).unwrap_or_else(|| text.into()),
    }
}

/// In YAML 1.1, `010` is octal, and `1e5` is text for want of a dot.
fn number(text: &str) -> Option<Value> {
    let digits = text.replace('_', "");
    match digits.as_bytes() {
        _ if text.starts_with('_') => None,
        [b'0', b'x', ..] => i64::from_str_radix(&digits[2..], 16).ok().map(Value::Int),
        _ if digits.contains('.') => digits.parse().ok().map(Value::Float),
        [b'0', ..] => i64::from_str_radix(&digits, 8).ok().map(Value::Int),
        _ => digits.parse().ok().map(Value::Int),
    }
}
