//! A framework's JSON or YAML, given as files or named by a command or by one another.

use std::sync::Arc;

use pipeplan_diagnostics::{Document, Entry, Flaw, FlawKind, GIVE_FLAGS, Refusal, Role, Source};
use pipeplan_syntax::{Encoding, Text, nested};

use super::reading::Reading;
use crate::front_end::FileKind;

/// Reads a file as the frameworks do, which open it as UTF-8.
pub(crate) fn parse(text: &Text, kind: FileKind, role: Role) -> Result<Document, Refusal> {
    let parser = if kind == FileKind::Yaml { nested::yaml } else { nested::json };
    let mut document = parser(&text.source, role)?;
    let start = text.source.span(0..0);
    if let Some(flaw) = text.encoding_flaw() {
        document.flaws.push(flaw);
    } else if text.encoding == Encoding::Utf8WithMark && kind == FileKind::Json {
        let flaw =
            Flaw::new(FlawKind::NotJson, "a byte order mark", start, "save the file as UTF-8 without one");
        document.flaws.push(flaw);
    }
    for flaw in document.flaws.iter_mut().filter(|flaw| flaw.kind == FlawKind::Unreadable) {
        name_pasting(flaw, &text.source);
    }
    // What a script leaves open may be the very part that makes the text whole.
    if let Some(missing) = text.missing() {
        let is_lost = document.flaws.iter().any(|flaw| flaw.kind != FlawKind::Duplicate);
        document.unseen = is_lost.then_some(missing);
    }
    text.place(&mut document);
    Ok(document)
}

/// Points at what copying from a web page leaves behind, since the parser stops somewhere after it.
fn name_pasting(flaw: &mut Flaw, source: &Arc<Source>) {
    for (bytes, name) in pipeplan_syntax::pasted(source.text()) {
        *flaw = flaw.clone().and(source.span(bytes), &format!("{name}, the likely cause"));
    }
}

/// Whether a file has one of these keys, or where it does not parse, one of their names.
pub(crate) fn has_any(document: &Document, text: &Text, keys: &[&str]) -> bool {
    keys.iter().any(|key| {
        document.get(key).is_some() || (document.is_unreadable() && text.source.text().contains(key))
    })
}

/// Whether it is a Hugging Face `config.json`.
pub(crate) fn is_model(document: &Document, text: &Text) -> bool {
    has_any(document, text, &["model_type", "architectures", "num_hidden_layers"])
}

/// Why a JSON or YAML file that no front end takes is of no use.
pub(super) fn refuse(text: &Text, kind: FileKind) -> Refusal {
    let name = text.source.name();
    match parse(text, kind, Role::Implied).and_then(nested::well_formed) {
        _ if text.source.text().trim().is_empty() => {
            Refusal::new(format!("{name} is empty")).for_no_job(true)
        }
        Err(refusal) => refusal,
        Ok(document) => {
            Refusal::new(format!("{name} is no configuration of a framework that pipeplan knows"))
                .for_no_job(true)
                .help(
                    (kind == FileKind::Json && is_model(&document, text))
                        .then(|| format!("to use it as the model, give --model {name}")),
                )
                .help(format!("for another framework, {GIVE_FLAGS}"))
        }
    }
}

/// Adds a configuration that the user gave.
pub(crate) fn add(reading: &mut Reading<'_>, document: Document, text: &Text) -> Result<(), Refusal> {
    let name = text.source.name();
    if text.source.text().trim().is_empty() {
        return Err(Refusal::new(format!("{name} is empty")));
    }
    if reading.docs.document(document.role).is_some() {
        let refusal = Refusal::new(format!("{name} is a second configuration of its kind"));
        return Err(refusal.help("give one job at a time".to_owned()));
    }
    reading.docs.add(document);
    Ok(())
}

/// Reads the configuration that an entry names, unless the user gave one of that role.
pub(crate) fn follow(
    reading: &mut Reading<'_>,
    entry: Option<Entry>,
    kind: FileKind,
    role: Role,
) -> Result<(), Refusal> {
    let (Some(entry), None) = (entry, reading.docs.document(role)) else { return Ok(()) };
    reading.docs.add(match reading.named(&entry)? {
        Ok(text) => parse(&text, kind, role)?,
        Err(missing) => Document::unread(role, missing),
    });
    Ok(())
}
