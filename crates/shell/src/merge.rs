//! Joins the states that the two sides of an unknown condition leave: only what both agree on stays known.

use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::Arc;

use crate::limits::Result;
use crate::options::is_flag;
use crate::shell::Shell;
use crate::state::{Function, State, Truth, Variable};
use crate::text::Text;
use crate::unknown::Unknown;

impl Shell<'_> {
    /// Merges `other` into the current state and returns the variables and files that differed.
    pub(crate) fn merge(&mut self, other: State, cause: &Arc<Unknown>) -> Result<BTreeSet<Rc<str>>> {
        self.budget.spend(8 * other.weight())?;
        let mut differing = self.merge_variables(&other, cause)?;
        let state = &mut self.state;
        let paths: BTreeSet<_> = state.files.keys().chain(other.files.keys()).cloned().collect();
        for path in paths {
            if !state.files.get(&path).zip(other.files.get(&path)).is_some_and(|(a, b)| a.same(b)) {
                state.files.insert(path.clone(), Rc::new(Text::hole(cause.clone())));
                differing.insert(path);
            }
        }
        for (name, theirs) in other.functions {
            let ours = state.functions.entry(name).or_insert_with(|| theirs.clone());
            if !Rc::ptr_eq(ours, &theirs) {
                *ours = Rc::new(Function::Either(cause.clone(), ours.clone(), theirs));
            }
        }
        if !Rc::ptr_eq(&state.arguments, &other.arguments) {
            self.budget.spend(state.arguments.iter().chain(&*other.arguments).map(Text::weight).sum())?;
            state.arguments = Rc::new(merge_words(&state.arguments, &other.arguments, cause));
        }
        let streams = [(&mut state.output, &other.output), (&mut state.input, &other.input)];
        let streams = streams.into_iter().filter_map(|(ours, theirs)| ours.as_mut().zip(theirs.as_ref()));
        for (ours, theirs) in streams.chain([(&mut state.directory, &other.directory)]) {
            if !ours.same(theirs) {
                self.budget.spend(4 * (ours.weight() + theirs.weight()))?;
                *ours = Rc::new(merge_text(ours, theirs, cause));
            }
        }
        if !matches!((&state.status, &other.status), (Truth::Known(a), Truth::Known(b)) if a == b) {
            state.status = Truth::Unknown(cause.clone());
        }
        Ok(differing)
    }

    fn merge_variables(&mut self, other: &State, cause: &Arc<Unknown>) -> Result<BTreeSet<Rc<str>>> {
        let names: BTreeSet<_> = self.state.variables.keys().chain(other.variables.keys()).cloned().collect();
        let mut differing = BTreeSet::new();
        for name in names {
            let ours = self.state.variables.get(&name).cloned().unwrap_or_default();
            let theirs = other.variables.get(&name).cloned().unwrap_or_default();
            if Rc::ptr_eq(&ours, &theirs) {
                continue;
            }
            self.budget.spend(4 * (ours.weight() + theirs.weight()))?;
            let mut merged = merge_variable(&ours, &theirs, &cause.through(&name));
            if let Some(given) = merged.scalar().and_then(|value| self.stand_in(&name, value)) {
                merged.set_values(vec![given]);
            }
            let same = |(a, b): (&Text, &Text)| a.same(b);
            let same_keys = ours.elements.keys().eq(theirs.elements.keys());
            if !(same_keys && ours.elements.values().zip(theirs.elements.values()).all(same)) {
                differing.insert(name.clone());
            }
            self.state.variables.insert(name, Rc::new(merged));
        }
        Ok(differing)
    }
}

fn merge_variable(ours: &Variable, theirs: &Variable, cause: &Arc<Unknown>) -> Variable {
    let mut merged = Variable {
        elements: Default::default(),
        exported: ours.exported || theirs.exported,
        associative: ours.associative || theirs.associative,
        integer: ours.integer && theirs.integer,
    };
    let is_list = |variable: &Variable| variable.next_index() > 1;
    let same_keys = ours.elements.keys().eq(theirs.elements.keys());
    let has_flags = ours.elements.values().chain(theirs.elements.values()).any(|word| is_flag(word.as_str()));
    if (is_list(ours) || is_list(theirs)) && (has_flags || !same_keys) {
        merged.set_values(merge_words(&ours.values(), &theirs.values(), cause));
        return merged;
    }
    let empty = Text::default();
    for key in ours.elements.keys().chain(theirs.elements.keys()) {
        let [a, b] = [ours, theirs].map(|side| side.elements.get(key).unwrap_or(&empty));
        merged.elements.insert(key.clone(), merge_text(a, b, cause));
    }
    merged
}

fn merge_text(ours: &Text, theirs: &Text, cause: &Arc<Unknown>) -> Text {
    if ours.same(theirs) {
        return ours.clone();
    }
    let merged = Text::join(&merge_words(&ours.words(), &theirs.words(), cause), " ");
    if merged.cause().is_none() && merged.words().len() < 2 {
        return Text::hole(cause.clone());
    }
    // Outer blanks keep the words apart when the value is joined to another.
    let blank = |found: bool| if found { " " } else { "" };
    let either = |test: fn(&str) -> bool| blank(test(ours.as_str()) || test(theirs.as_str()));
    let mut padded = Text::plain(either(|text| text.starts_with(char::is_whitespace)));
    padded.push(&merged);
    padded.followed_by(either(|text| text.ends_with(char::is_whitespace)))
}

/// Keeps the common start and end. Flags between them stay as words that may be absent, so that
/// `ARGS="$ARGS --load x"` under an unknown condition leaves every other flag known.
fn merge_words(ours: &[Text], theirs: &[Text], cause: &Arc<Unknown>) -> Vec<Text> {
    let flag = |word: &Text| is_flag(word.as_str());
    let mut head = ours.iter().zip(theirs).take_while(|(a, b)| a.same(b)).count();
    let ends = ours[head..].iter().rev().zip(theirs[head..].iter().rev());
    let mut tail = ends.take_while(|(a, b)| a.same(b)).count();
    if head == ours.len() && head == theirs.len() {
        return ours.to_vec();
    }
    let middles = |head, tail| [ours, theirs].map(|side| &side[head..side.len() - tail]);
    let whole_flags = |head, tail| middles(head, tail).iter().all(|side| side.first().is_none_or(flag));
    let has_flags = middles(head, tail).iter().any(|side| side.iter().any(flag));
    if has_flags {
        if !whole_flags(head, tail) {
            head = ours[..head].iter().rposition(flag).unwrap_or(head);
        }
        tail -= ours[ours.len() - tail..].iter().take_while(|word| !flag(word)).count();
    }
    let mut merged = ours[..head].to_vec();
    if has_flags && whole_flags(head, tail) {
        merged.extend(middles(head, tail).into_iter().flatten().map(|word| word.clone().doubted(cause)));
    } else {
        merged.push(Text::hole(cause.clone()));
    }
    merged.extend_from_slice(&ours[ours.len() - tail..]);
    merged
}
