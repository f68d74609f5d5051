//! Underlined places.

use serde::Serialize;
use serde::ser::SerializeStruct;

use crate::Span;

/// An underlined place with a few words beside it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Label {
    /// The place.
    pub span: Span,
    /// The words.
    pub text: String,
}

impl Label {
    /// These words beside this place.
    pub fn new(span: Span, text: impl Into<String>) -> Self {
        Self { span, text: text.into() }
    }

    /// The start of the underlined text, with its secrets masked.
    pub fn quoted(&self) -> String {
        self.span.source().shown()[self.span.bytes()].chars().take(MOST_QUOTED).collect()
    }
}

/// The characters of an underlined text that a JSON document repeats.
const MOST_QUOTED: usize = 200;

impl Serialize for Label {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (line, column) = self.span.position();
        let mut label = serializer.serialize_struct("Label", 5)?;
        label.serialize_field("file", self.span.source().name())?;
        label.serialize_field("line", &line)?;
        label.serialize_field("column", &column)?;
        label.serialize_field("source", &self.quoted())?;
        label.serialize_field("text", &self.text)?;
        label.end()
    }
}
