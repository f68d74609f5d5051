//! A document as YAML to paste.

use pipeplan_diagnostics::Document;

/// Its settings in nested sections, by key.
pub fn as_yaml(document: &Document) -> String {
    let mut entries: Vec<_> = document.settings().collect();
    entries.sort_by_key(|entry| Vec::from_iter(entry.key.split('.')));
    let (mut text, mut open) = (String::new(), vec![]);
    for entry in entries {
        let parts: Vec<_> = entry.key.split('.').collect();
        let shared = open.iter().zip(&parts).take_while(|(held, part)| held == part).count();
        for (depth, part) in parts.iter().enumerate().skip(shared) {
            let value = if depth + 1 == parts.len() {
                format!(" {}", entry.value.as_override())
            } else {
                String::new()
            };
            text += &format!("{}{part}:{value}\n", "  ".repeat(depth));
        }
        open = parts;
    }
    text
}
