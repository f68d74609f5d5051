//! Joins the states that the two sides of an unknown condition leave: only what both agree on stays known.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::sync::Arc;

use crate::limits::Result;
use crate::options::is_flag;
use crate::shell::Shell;
use crate::state::{Function, State};
use crate::status::Truth;
use crate::text::Text;
use crate::unknown::Unknown;
use crate::variable::{Key, Variable};

type Names = BTreeSet<Rc<str>>;

fn names<T>(ours: &BTreeMap<Rc<str>, T>, theirs: &BTreeMap<Rc<str>, T>) -> Names {
    ours.keys().chain(theirs.keys()).cloned().collect()
}

impl Shell<'_> {
    /// Merges `other` into the current state and returns the names of what differed.
    pub(crate) fn merge(&mut self, mut other: State, cause: &Arc<Unknown>) -> Result<Names> {
        self.budget.spend(8 * other.weight())?;
        self.merge_locals(&other, cause);
        let mut differing = self.merge_variables(&mut other, cause)?;
        self.merge_definitions(&other, cause, &mut differing)?;
        let state = &mut self.state;
        for path in names(&state.files, &other.files).union(&(&state.removed | &other.removed)) {
            let [ours, theirs] =
                [&*state, &other].map(|side| (side.removed.contains(path), side.files.get(path)));
            let is_same = match (ours, theirs) {
                ((false, Some(a)), (false, Some(b))) => Rc::ptr_eq(a, b) || a.same(b),
                _ => ours.0 && theirs.0,
            };
            if !is_same {
                state.files.insert(path.clone(), Rc::new(Text::hole(cause.clone())));
                state.removed.remove(path);
                differing.insert(path.clone());
            }
        }
        state.directories.retain(|path| other.directories.contains(path));
        if !Rc::ptr_eq(&state.arguments, &other.arguments) {
            self.budget.spend(state.arguments.iter().chain(&*other.arguments).map(Text::weight).sum())?;
            state.arguments = Rc::new(merge_words(&state.arguments, &other.arguments, cause));
            differing.insert("@".into());
        }
        if !state.pushed.iter().map(Rc::as_ptr).eq(other.pushed.iter().map(Rc::as_ptr)) {
            let unknown = Rc::new(Text::hole(cause.clone()));
            state.pushed = vec![unknown; state.pushed.len().max(other.pushed.len())];
        }
        let streams = [(">", &mut state.output, &other.output), ("<", &mut state.input, &other.input)];
        let streams = streams.into_iter().filter_map(|(name, a, b)| Some((name, a.as_mut()?, b.as_ref()?)));
        for (name, ours, theirs) in streams.chain([(".", &mut state.directory, &other.directory)]) {
            if !Rc::ptr_eq(ours, theirs) && !ours.same(theirs) {
                self.budget.spend(4 * (ours.weight() + theirs.weight()))?;
                *ours = Rc::new(merge_text(ours, theirs, cause));
                differing.insert(name.into());
            }
        }
        state.status = state.status.either(&other.status, cause);
        Ok(differing)
    }

    /// Functions, aliases, traps and options.
    fn merge_definitions(
        &mut self,
        other: &State,
        cause: &Arc<Unknown>,
        differing: &mut Names,
    ) -> Result<()> {
        let state = &mut self.state;
        for name in names(&state.functions, &other.functions) {
            let sides = [state.functions.get(&name), other.functions.get(&name)];
            if sides[0].map(Rc::as_ptr) != sides[1].map(Rc::as_ptr) {
                let exported = sides.iter().flatten().any(|side| side.exported);
                let mut definitions =
                    sides.map(|side| side.map_or(vec![None], |side| side.definitions.clone())).concat();
                self.budget.spend(16 * definitions.len())?;
                let mut seen = BTreeSet::new();
                definitions
                    .retain(|definition| seen.insert(definition.as_ref().map(|it| Rc::as_ptr(&it.body))));
                let function = Function { definitions, choice: Some(cause.clone()), exported };
                state.functions.insert(name.clone(), Rc::new(function));
                differing.insert(format!("{name}()").into());
            }
        }
        state.aliases.extend(other.aliases.iter().cloned());
        for event in names(&state.traps, &other.traps) {
            let sides = [state.traps.get(&event), other.traps.get(&event)];
            if sides[0].map(Rc::as_ptr) != sides[1].map(Rc::as_ptr) {
                let handlers =
                    sides.into_iter().flatten().map(|handler| Text::clone(handler)).collect::<Vec<_>>();
                let either = Text::join(&handlers, "\n");
                self.budget.spend(either.weight())?;
                state.traps.insert(event, Rc::new(either));
            }
        }
        for name in names(&state.options, &other.options) {
            let [ours, theirs] =
                [&*state, other].map(|side| side.options.get(&name).cloned().unwrap_or(Truth::Known(false)));
            state.options.insert(name, ours.either(&theirs, cause));
        }
        Ok(())
    }

    /// A variable that is local on one side only is unknown once its function has ended.
    fn merge_locals(&mut self, other: &State, cause: &Arc<Unknown>) {
        for (ours, theirs) in self.state.locals.iter_mut().zip(&other.locals) {
            if Rc::ptr_eq(ours, theirs) {
                continue;
            }
            for name in names(ours, theirs) {
                let [a, b] =
                    [&**ours, theirs].map(|side| side.get(&name).map(|outer| outer.as_ref().map(Rc::as_ptr)));
                if a != b {
                    let mut unknown = Variable::default();
                    unknown.forget(&cause.through(&name));
                    Rc::make_mut(ours).insert(name, Some(Rc::new(unknown)));
                }
            }
        }
    }

    fn merge_variables(&mut self, other: &mut State, cause: &Arc<Unknown>) -> Result<Names> {
        let mut differing = Names::new();
        for name in names(&self.state.variables, &other.variables) {
            let ours = self.find(&name);
            std::mem::swap(&mut self.state, other);
            let theirs = self.find(&name);
            std::mem::swap(&mut self.state, other);
            if Rc::ptr_eq(&ours, &theirs) {
                continue;
            }
            self.budget.spend(4 * (ours.weight() + theirs.weight()))?;
            let mut merged = merge_variable(&ours, &theirs, &cause.through(&name));
            if let Some(given) =
                self.given(&name).filter(|_| merged.scalar().is_some_and(|value| value.cause().is_some()))
            {
                merged = Variable { exported: merged.exported, ..Variable::holding(given) };
            }
            let same = |(a, b): (&Text, &Text)| a.same(b);
            let same_keys = ours.elements.keys().eq(theirs.elements.keys());
            if !(same_keys && ours.elements.values().zip(theirs.elements.values()).all(same)) {
                differing.insert(name.clone());
            }
            self.state.variables.insert(name, Rc::new(merged));
        }
        self.state.unread = self.state.unread.take().or(other.unread.take());
        Ok(differing)
    }
}

fn merge_variable(ours: &Variable, theirs: &Variable, cause: &Arc<Unknown>) -> Variable {
    let mut merged = Variable {
        elements: BTreeMap::new(),
        ages: ours.ages.clone().into_iter().chain(theirs.ages.clone()).collect(),
        exported: ours.exported || theirs.exported,
        attributes: &ours.attributes | &theirs.attributes,
        inherited: ours.inherited || theirs.inherited,
        unsure: ours.unsure.clone().or(theirs.unsure.clone()),
        opaque: ours.opaque.clone().or(theirs.opaque.clone()),
    };
    if (&ours.attributes ^ &theirs.attributes).iter().any(|attribute| !"aA".contains(*attribute)) {
        merged.attributes.retain(|attribute| "aAn".contains(*attribute));
        merged.opaque = Some(cause.clone());
    }
    let same_keys = ours.elements.keys().eq(theirs.elements.keys());
    let has_flags = ours.elements.values().chain(theirs.elements.values()).any(|word| is_flag(word.as_str()));
    if merged.has('a') && ours.is_dense() && theirs.is_dense() && (has_flags || !same_keys) {
        merged.elements =
            (0..).map(Key::Index).zip(merge_words(&ours.values(), &theirs.values(), cause)).collect();
    } else if merged.has('a') && !same_keys {
        merged.forget(cause);
    } else {
        for key in ours.elements.keys().chain(theirs.elements.keys()) {
            let [a, b] = [ours, theirs].map(|side| {
                side.elements.get(key).cloned().or(side.unsure.clone().map(Text::hole)).unwrap_or_default()
            });
            let value = merge_text(&a, &b, cause);
            let is_uncounted = merged.has('a') && (a.is_uncounted() || b.is_uncounted());
            merged
                .elements
                .insert(key.clone(), if is_uncounted { Text::unknown_words(cause.clone()) } else { value });
        }
        merged.unsure = merged.unsure.or((!same_keys).then(|| cause.clone()));
    }
    merged.inherited &= merged.elements.is_empty();
    // A new process would see it or not.
    if ours.exported != theirs.exported && merged.scalar().is_some_and(|value| value.known().is_some()) {
        merged.forget(cause);
    }
    merged
}

fn merge_text(ours: &Text, theirs: &Text, cause: &Arc<Unknown>) -> Text {
    if ours.same(theirs) {
        return ours.clone();
    } else if ours.is_one_word()
        && theirs.is_one_word()
        && ![ours, theirs].iter().any(|word| is_flag(word.as_str()))
    {
        return Text::unknown_word(cause.clone());
    }
    let merged = Text::join(&merge_words(&ours.words(), &theirs.words(), cause), " ").into_field();
    // Only in a list of flags does it not matter which blanks part the words, or where commands end.
    let has_commands = [ours, theirs].iter().any(|text| text.as_str().trim_end().contains([';', '\n']));
    if (has_commands || merged.known().is_some())
        && ![ours, theirs].iter().all(|text| text.as_str().split_whitespace().any(is_flag) || text.is_empty())
    {
        return Text::hole(cause.clone());
    }
    let has_word = |text: &&Text| text.words().iter().any(Text::is_never_empty);
    let merged =
        if [ours, theirs].iter().all(has_word) || merged.is_hole() { merged } else { merged.doubted(cause) };
    // Outer blanks keep the words apart when the value is joined to another.
    let blank = |end: fn(&Text) -> Text| match [ours, theirs]
        .map(|text| Some(end(text)).filter(|end| !end.is_empty() && end.words().is_empty()))
    {
        [None, None] => Text::default(),
        [Some(ours), Some(theirs)] if ours.same(&theirs) => ours,
        _ => Text::plain(" ").doubted(cause),
    };
    let (first, last) =
        (blank(|text| text.slice(0..1)), blank(|text| text.tail(text.len().saturating_sub(1))));
    Text::join(&[first, merged, last], "")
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
    } else if let [[a], [b]] = middles(head, tail)
        && !a.is_uncounted()
        && !b.is_uncounted()
    {
        let is_word = a.is_one_word() && b.is_one_word();
        merged.push(if is_word { Text::unknown_word(cause.clone()) } else { Text::hole(cause.clone()) });
    } else {
        merged.push(Text::unknown_words(cause.clone()));
    }
    merged.extend_from_slice(&ours[ours.len() - tail..]);
    merged
}
