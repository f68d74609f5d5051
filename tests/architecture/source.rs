//! The crates' source files, as the paths, names and strings in their code.

use std::collections::BTreeMap;
use std::path::Path;

use proc_macro2::{Delimiter, TokenStream, TokenTree};

type Segments = Vec<String>;

/// One file, without its comments and tests.
#[derive(Default)]
pub(crate) struct File {
    /// From `crates/`, as in `job/src/field.rs`.
    pub(crate) name: String,
    /// Every path, with `use` groups multiplied out. A plain name is a path of one segment.
    pub(crate) paths: Vec<Segments>,
    /// The literals, as they are written.
    pub(crate) literals: Vec<String>,
    /// What each imported name stands for.
    imports: BTreeMap<String, Segments>,
}

/// The files of one crate, by their module paths.
pub(crate) struct Crate(BTreeMap<Segments, File>);

impl Crate {
    /// A crate of these files, each with its name and its text.
    pub(crate) fn of(files: impl IntoIterator<Item = (String, String)>) -> Self {
        let read = |(name, text): (String, String)| {
            let inside = name.split_once("/src/").unwrap().1.trim_end_matches(".rs");
            let module = inside.split('/').filter(|part| !["lib", "mod"].contains(part)).map(String::from);
            let (module, mut file) = (module.collect(), File::default());
            file.scan(text.parse().unwrap());
            (module, File { name, ..file })
        };
        Self(files.into_iter().map(read).collect())
    }

    pub(crate) fn files(&self) -> impl Iterator<Item = &File> {
        self.0.values()
    }

    /// Each file with one that it uses. A module uses those that it declares.
    pub(crate) fn uses(&self) -> Vec<(&str, &str)> {
        let mut uses = vec![];
        for (module, file) in &self.0 {
            let homes = file.paths.iter().filter_map(|path| self.resolve(module, path));
            let items = homes.filter(|(_, is_item)| *is_item).map(|(home, _)| &self.0[&home]);
            uses.extend(items.map(|home| (&*file.name, &*home.name)));
            if let Some(parent) = module.split_last().and_then(|(_, parent)| self.0.get(parent)) {
                uses.push((&parent.name, &file.name));
            }
        }
        uses.retain(|(user, used)| user != used);
        uses
    }

    /// The module that a path leads to through imports and re-exports, and whether it names an item in there.
    /// `None` if it leaves the crate.
    fn resolve(&self, from: &[String], path: &[String]) -> Option<(Segments, bool)> {
        let mut module = from.to_vec();
        for (index, segment) in path.iter().enumerate() {
            let child = [&module[..], std::slice::from_ref(segment)].concat();
            match (segment.as_str(), self.0[&module].imports.get(segment)) {
                ("crate", _) => module.clear(),
                ("super", _) => drop(module.pop()),
                ("self", _) => {}
                _ if self.0.contains_key(&child) && index + 1 < path.len() => module = child,
                (_, Some(import)) if import[0] != *segment || import.len() > 1 && path.len() == 1 => {
                    return self.resolve(&module, &[import, &path[index + 1..]].concat());
                }
                _ if self.0.contains_key(&child) => return Some((child, false)),
                _ => return (index > 0).then_some((module, true)),
            }
        }
        Some((module, false))
    }
}

/// Every crate under `crates/`.
pub(crate) fn crates() -> Vec<Crate> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("crates");
    let read = |folder: &Path| {
        let mut files = vec![];
        let mut folders = vec![folder.join("src")];
        while let Some(folder) = folders.pop() {
            for path in folder.read_dir().into_iter().flatten().map(|entry| entry.unwrap().path()) {
                let name = path.strip_prefix(&root).unwrap().to_string_lossy().replace('\\', "/");
                if path.is_dir() {
                    folders.push(path);
                } else if name.ends_with(".rs") && !name.ends_with("/tests.rs") {
                    files.push((name, std::fs::read_to_string(path).unwrap()));
                }
            }
        }
        Crate::of(files)
    };
    root.read_dir().unwrap().map(|entry| read(&entry.unwrap().path())).collect()
}

fn is(token: Option<&TokenTree>, text: &str) -> bool {
    token.is_some_and(|token| !matches!(token, TokenTree::Group(_)) && token.to_string() == text)
}

fn ends_item(token: &TokenTree) -> bool {
    is(Some(token), ";") || matches!(token, TokenTree::Group(body) if body.delimiter() == Delimiter::Brace)
}

impl File {
    fn scan(&mut self, code: TokenStream) {
        let tokens: Vec<TokenTree> = code.into_iter().collect();
        let mut rest = &tokens[..];
        while let [token, after @ ..] = rest {
            rest = match (token, after) {
                (
                    hash,
                    [TokenTree::Group(attribute), item @ ..] | [_, TokenTree::Group(attribute), item @ ..],
                ) if is(Some(hash), "#") && attribute.delimiter() == Delimiter::Bracket => {
                    match attribute.stream().to_string().replace(' ', "") == "cfg(test)" {
                        true => &item[item.iter().position(ends_item).unwrap()..][1..],
                        false => item,
                    }
                }
                (TokenTree::Group(group), _) => {
                    self.scan(group.stream());
                    after
                }
                (TokenTree::Literal(literal), _) => {
                    self.literals.push(literal.to_string());
                    after
                }
                (TokenTree::Punct(_), _) => after,
                (TokenTree::Ident(word), _) => {
                    self.path(vec![], if word == "use" { after } else { rest }, word == "use")
                }
            };
        }
    }

    /// Records the path or the `use` tree at the start of the tokens, and returns the rest.
    fn path<'t>(&mut self, mut path: Segments, mut tokens: &'t [TokenTree], is_use: bool) -> &'t [TokenTree] {
        loop {
            match tokens {
                [TokenTree::Group(group), rest @ ..] if is_use => {
                    let members: Vec<TokenTree> = group.stream().into_iter().collect();
                    for member in members.split(|token| is(Some(token), ",")) {
                        self.path(path.clone(), member, true);
                    }
                    return rest;
                }
                [segment, ..] if matches!(segment, TokenTree::Ident(_)) || is(Some(segment), "*") => {
                    path.push(segment.to_string());
                }
                _ => return tokens,
            }
            if !(is(tokens.get(1), ":") && is(tokens.get(2), ":") && !is(tokens.get(3), "<")) {
                break;
            }
            tokens = &tokens[3..];
        }
        if is_use {
            path.pop_if(|last| last == "self");
            let name =
                if is(tokens.get(1), "as") { tokens[2].to_string() } else { path[path.len() - 1].clone() };
            self.imports.insert(name, path.clone());
        }
        self.paths.push(path);
        &tokens[1..]
    }
}
