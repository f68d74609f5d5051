//! The tree that both parsers build, within limits on its depth and size.

use std::collections::HashMap;
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use pipeplan_diagnostics::{Document, Entry, Flaw, FlawKind, Refusal, Role, Source, Value};

const DEEPEST: usize = 64;
const LONGEST_KEY: usize = 1024;
/// Text counts as one value for this many bytes, so that an alias of a long text is no cheaper than one of a list.
const BYTES_PER_VALUE: usize = 64;
/// Further duplicate keys are not recorded.
const MOST_FLAWS: usize = 10;

pub(super) struct Node {
    pub(super) content: Content,
    pub(super) bytes: Range<usize>,
    height: usize,
    /// The values in it, with aliases expanded.
    size: usize,
}

pub(super) enum Content {
    Scalar(Value),
    List(Vec<Rc<Node>>),
    Section(Vec<Member>),
}

#[derive(Clone)]
pub(super) struct Member {
    pub(super) name: Rc<str>,
    pub(super) name_bytes: Range<usize>,
    pub(super) node: Rc<Node>,
}

/// Why a parser stopped.
pub(super) enum Stop {
    Syntax(Flaw),
    Limit(Refusal),
}

pub(super) struct Builder<'s> {
    pub(super) source: &'s Arc<Source>,
    pub(super) flaws: Vec<Flaw>,
    pub(super) opens_lists: bool,
    most_values: usize,
    values: usize,
}

impl<'s> Builder<'s> {
    pub(super) fn new(source: &'s Arc<Source>, most_values: usize) -> Self {
        Self { source, flaws: vec![], opens_lists: false, most_values, values: 0 }
    }

    pub(super) fn flaw(&self, kind: FlawKind, what: &str, bytes: Range<usize>, text: &str) -> Flaw {
        Flaw::new(kind, what, self.source.span(bytes), text)
    }

    pub(super) fn syntax(&self, what: &str, bytes: Range<usize>) -> Stop {
        Stop::Syntax(self.flaw(FlawKind::Unreadable, what, bytes, ""))
    }

    /// The line is named and not shown, since such a file tends to be one very long line.
    fn past_limit(&self, what: String, at: usize) -> Stop {
        let (line, _) = self.source.span(at..at).position();
        Stop::Limit(Refusal::new(format!("{} {what} (line {line})", self.source.name())))
    }

    pub(super) fn check_depth(&self, depth: usize, at: usize) -> Result<(), Stop> {
        match depth {
            ..=DEEPEST => Ok(()),
            _ => Err(self.past_limit(format!("nests deeper than the limit of {DEEPEST} levels"), at)),
        }
    }

    fn spend(&mut self, values: usize, how: &str, at: usize) -> Result<(), Stop> {
        self.values += values;
        if self.values <= self.most_values {
            return Ok(());
        }
        Err(self.past_limit(format!("{how} more than the limit of {} values", self.most_values), at))
    }

    /// Counts a further use of a node.
    pub(super) fn alias(&mut self, node: &Rc<Node>, at: usize) -> Result<Rc<Node>, Stop> {
        self.spend(node.size, "has aliases that expand to", at)?;
        Ok(Rc::clone(node))
    }

    pub(super) fn node(&mut self, mut content: Content, bytes: Range<usize>) -> Result<Rc<Node>, Stop> {
        let (text, inside): (usize, Vec<&Node>) = match &mut content {
            Content::Scalar(Value::Text(text)) => (text.len(), vec![]),
            Content::Scalar(_) => (0, vec![]),
            Content::List(items) => (0, items.iter().map(Rc::as_ref).collect()),
            Content::Section(members) => {
                self.keep_last(members);
                let names = members.iter().map(|member| member.name.len()).sum();
                (names, members.iter().map(|member| member.node.as_ref()).collect())
            }
        };
        let own = 1 + text / BYTES_PER_VALUE;
        let height = inside.iter().map(|node| node.height + 1).max().unwrap_or(0);
        let size = own + inside.iter().map(|node| node.size).sum::<usize>();
        self.check_depth(height, bytes.start)?;
        self.spend(own, "holds", bytes.start)?;
        Ok(Rc::new(Node { content, bytes, height, size }))
    }

    /// Of members with one name, keeps the last, as Python's loaders do.
    fn keep_last(&mut self, members: &mut Vec<Member>) {
        let mut last: HashMap<Rc<str>, Range<usize>> = HashMap::new();
        for Member { name, name_bytes, .. } in members.iter() {
            if let Some(earlier) = last.insert(Rc::clone(name), name_bytes.clone())
                && self.flaws.len() < MOST_FLAWS
            {
                let again = self.flaw(FlawKind::Duplicate, name, name_bytes.clone(), "set again here");
                self.flaws.push(again.and(self.source.span(earlier), "first set here"));
            }
        }
        members.retain(|member| last[&member.name] == member.name_bytes);
    }

    pub(super) fn finish(mut self, role: Role, root: Result<Rc<Node>, Stop>) -> Result<Document, Refusal> {
        let mut document = Document::new(role, vec![]);
        let start = root.as_ref().map_or(0, |root| root.bytes.start);
        document.span = Some(self.source.span(start..start + 1));
        let flattened = root.and_then(|root| match &root.content {
            Content::Section(members) => self.flatten("", members, &mut document.entries),
            _ => Err(self.syntax("it is a single value or a list, not keys with values", start..start + 1)),
        });
        match flattened {
            Ok(()) => {}
            Err(Stop::Syntax(flaw)) => self.flaws = vec![flaw],
            Err(Stop::Limit(refusal)) => return Err(refusal),
        }
        document.flaws = self.flaws;
        Ok(document)
    }

    fn flatten(&self, prefix: &str, members: &[Member], entries: &mut Vec<Entry>) -> Result<(), Stop> {
        for Member { name, name_bytes, node } in members {
            let key = format!("{prefix}{}", name.replace('.', "\\."));
            if key.len() > LONGEST_KEY {
                let what = format!("has a key longer than the limit of {LONGEST_KEY} bytes");
                return Err(self.past_limit(what, name_bytes.start));
            }
            let written = self.source.text().get(name_bytes.end..node.bytes.end);
            let whole = !matches!(node.content, Content::Section(_))
                && written.is_some_and(|text| !text.contains('\n'));
            let end = if whole { node.bytes.end } else { name_bytes.end };
            entries.push(Entry::new(&key, node.value()).at(self.source.span(name_bytes.start..end)));
            match &node.content {
                Content::Section(inner) => self.flatten(&format!("{key}."), inner, entries)?,
                Content::List(items) if self.opens_lists => {
                    for (index, item) in items.iter().enumerate() {
                        if let Content::Section(inner) = &item.content {
                            self.flatten(&format!("{key}.{index}."), inner, entries)?;
                        }
                    }
                }
                _ => {}
            }
        }
        Ok(())
    }
}

impl Node {
    fn value(&self) -> Value {
        match &self.content {
            Content::Scalar(value) => value.clone(),
            Content::List(items) => Value::List(items.iter().map(|item| item.value()).collect()),
            Content::Section(_) => Value::Table,
        }
    }
}
