//! A script's command, as far as a front end needs it to know its own.

use crate::Framework;

/// A program with its arguments' keys.
pub(crate) struct Command<'c> {
    /// The Python file, module or executable, as written.
    pub(crate) program: &'c str,
    /// The same without its folder.
    pub(crate) name: &'c str,
    /// Each argument up to its `=`.
    pub(crate) keys: Vec<&'c str>,
    /// The program's text; empty if it is not here.
    pub(crate) code: &'c str,
    /// The framework that the launcher gives away.
    pub(crate) launched_for: Option<&'static Framework>,
}

impl Command<'_> {
    pub(crate) fn has(&self, key: &str) -> bool {
        self.keys.contains(&key)
    }
}

/// Whether Python code imports a module or something inside it.
pub(crate) fn imports(code: &str, module: &str) -> bool {
    let is_inside = |item: &str| {
        let rest = item.split_whitespace().next().and_then(|name| name.strip_prefix(module));
        rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
    };
    let lines = code.split(['\n', '\r']).map(|line| line.split('#').next().unwrap_or_default());
    lines.flat_map(|line| line.split(';')).any(|statement| {
        match statement.trim_start().split_once([' ', '\t']) {
            Some(("import", modules)) => modules.split(',').any(is_inside),
            Some(("from", rest)) => is_inside(rest),
            _ => false,
        }
    })
}
