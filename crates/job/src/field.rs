//! One setting of a job: its value and origin, or why the value is not known.

use pipeplan_diagnostics::{FromValue, Missing, Role, Value};

use crate::{Change, Domain, Key, Known, Origin, Setting};

/// A setting that nothing speaks of, that is known, or that is spoken of and not known.
#[derive(Clone, Debug)]
pub struct Field<T> {
    key: Key,
    state: Option<Box<Known<T>>>,
}

impl<T: Clone + Into<Value>> Field<T> {
    pub(crate) fn new(key: Key) -> Self {
        Self { key, state: None }
    }

    /// Its name.
    pub fn key(&self) -> Key {
        self.key
    }

    /// The setting. Inside a check, `?` on this skips the check.
    pub fn need(&self) -> Known<T> {
        self.state.as_deref().cloned().unwrap_or_else(|| Err(self.key.missing()))
    }

    /// The setting, with a default if nothing speaks of it. One that is spoken of and not known takes no default.
    pub fn or(&self, default: T) -> Known<T> {
        let assumed =
            || Ok(Setting { value: default, origin: Origin::default_of(Role::Flags, self.key.name()) });
        self.state.as_deref().cloned().unwrap_or_else(assumed)
    }

    /// The value of [`Field::or`].
    pub fn value_or(&self, default: T) -> Result<T, Missing> {
        Ok(self.optional()?.unwrap_or(default))
    }

    /// The value, or none if nothing speaks of it.
    pub fn optional(&self) -> Result<Option<T>, Missing> {
        self.state.as_deref().map(|known| Ok(known.as_ref()?.value.clone())).transpose()
    }

    /// The value, if it is known.
    pub fn get(&self) -> Option<T> {
        Some(self.known()?.value.clone())
    }

    /// The origin of a known value.
    pub fn origin(&self) -> Option<&Origin> {
        Some(&self.known()?.origin)
    }

    /// Whether anything speaks of it, even if its value is not known.
    pub fn is_mentioned(&self) -> bool {
        self.state.is_some()
    }

    /// Whether a flag or a scenario gives it.
    pub fn is_stated(&self) -> bool {
        self.origin()
            .is_some_and(|origin| origin.is_given() && matches!(origin.role, Role::Flags | Role::Scenario))
    }

    /// The step of a fix that gives it this value.
    pub fn change(&self, value: T) -> Change {
        Change::set(self.key, value)
    }

    /// Records what a framework's files say, unless a flag or a scenario has said it.
    pub fn fill(&mut self, known: &Known<T>) {
        if !self.is_stated() && (known.is_ok() || self.known().is_none()) {
            self.set(known);
        }
    }

    /// Records a value, whatever was there.
    pub fn set(&mut self, known: &Known<T>) {
        // Everything downstream divides by counts; the framework's own rules report a zero.
        let is_zero = |setting: &Setting<T>| {
            self.key.domain() == Domain::Count && setting.value.clone().into() == Value::Int(0)
        };
        self.state = Some(Box::new(if known.as_ref().is_ok_and(is_zero) {
            Err(Missing::after_error())
        } else {
            known.clone()
        }));
    }

    /// Records a framework's default, if nothing speaks of the setting.
    pub fn assume(&mut self, default: T) {
        self.set(&self.or(default));
    }

    /// Records a value that follows from others, unless one is known already.
    pub fn derive(&mut self, value: T) {
        if self.known().is_none() {
            self.set(&Ok(Setting::derived(self.key.name().replace('_', " "), value)));
        }
    }

    fn known(&self) -> Option<&Setting<T>> {
        self.state.as_deref()?.as_ref().ok()
    }
}

/// A field of any type, for the code that takes flags and scenarios in, and that spells fixes.
pub trait AnyField: std::any::Any {
    /// See [`Field::origin`].
    fn origin(&self) -> Option<&Origin>;

    /// See [`Field::is_mentioned`].
    fn is_mentioned(&self) -> bool;

    /// The value as a flag would give it, or none if nothing speaks of it.
    fn value(&self) -> Result<Option<Value>, Missing>;

    /// [`Field::set`], from a value as a flag would give it.
    fn set_value(&mut self, known: Known<Value>);
}

impl<T: Clone + Into<Value> + FromValue + 'static> AnyField for Field<T> {
    fn origin(&self) -> Option<&Origin> {
        Field::origin(self)
    }

    fn is_mentioned(&self) -> bool {
        Field::is_mentioned(self)
    }

    fn value(&self) -> Result<Option<Value>, Missing> {
        Ok(self.optional()?.map(Into::into))
    }

    fn set_value(&mut self, known: Known<Value>) {
        self.set(&known.and_then(|setting| setting.to()));
    }
}
