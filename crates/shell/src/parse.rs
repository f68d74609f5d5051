//! Turns text into brush-parser's syntax tree, and the tree's words back into located text.

use std::ops::Range;
use std::sync::LazyLock;

use brush_parser::{ParseError, ParserOptions, SourceSpan, Token, TokenizerError, ast};
use regex_lite::Regex;

use crate::files::File;
use crate::limits::{Budget, DEPTH, Error, Result};
use crate::text::{Span, Text};
use crate::unknown::{Cause, Unknown};

/// Expansions that hold others or quotes, in one script. The tokenizer recurses on each.
const COMPOUND_EXPANSIONS: usize = 2048;
const TEST_TOKENS: usize = 512;

/// A file's text without its byte order mark and carriage returns.
pub(crate) fn clean(file: &File) -> Text {
    let whole = Text::verbatim(&file.text, file.id, 0);
    let mut text = Text::default();
    for (index, part) in whole.as_str().trim_start_matches('\u{feff}').split("\r\n").enumerate() {
        let part = whole.part(part);
        text = text.followed_by(if index > 0 { "\n" } else { "" });
        text.push(&part);
    }
    text
}

/// Replaces each `<path to data>`, which bash would take for two redirections, with a hole.
pub(crate) fn without_placeholders(text: &Text) -> Text {
    static PLACEHOLDER: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"^<[A-Za-z/][\w ./,:=+-]*>").expect("a valid pattern"));
    let source = text.as_str();
    let (mut result, mut done) = (Text::default(), 0);
    for (start, _) in source.match_indices('<') {
        let window = source[start..].char_indices().take_while(|(_, c)| *c != '\n').take(120).last();
        let line = &source[start..start + window.map_or(0, |(at, c)| at + c.len_utf8())];
        let Some(found) = PLACEHOLDER.find(line).map(|found| found.as_str()) else { continue };
        let redirects = [" >", " 1>", " 2>"].iter().any(|end| found.ends_with(end));
        let is_sed_pattern = ["'s", "\"s", " s", ";s"].iter().any(|command| {
            source[..start].strip_suffix(['/', '|', '#']).is_some_and(|before| before.ends_with(command))
        });
        if !redirects && !is_sed_pattern && !source[..start].ends_with('<') {
            let cause = Cause::Placeholder(found[1..found.len() - 1].to_owned());
            result.push(&text.slice(done..start));
            result.push(&Text::hole(Unknown::new(cause, text.part(found).span())));
            done = start + found.len();
        }
    }
    result.push(&text.tail(done));
    result
}

/// One parsed piece of shell: a file, or the text given to `eval`, `bash -c` or `$(...)`.
pub(crate) struct Unit {
    text: Text,
    /// The byte offset of each character, since the parser counts characters.
    offsets: Vec<usize>,
    tokens: Vec<Token>,
    pub(crate) program: ast::Program,
}

impl Unit {
    pub(crate) fn parse(text: Text, budget: &mut Budget) -> Result<Self> {
        budget.fits(text.len())?;
        budget.spend(4 * text.weight())?;
        check_expansions(&text)?;
        let text = text.followed_by("\n");
        let offsets = text.as_str().char_indices().map(|(at, _)| at).collect();
        let mut unit =
            Self { text, offsets, tokens: vec![], program: ast::Program { complete_commands: vec![] } };
        let options = ParserOptions::default();
        unit.tokens = brush_parser::uncached_tokenize_str(unit.text.as_str(), &options.tokenizer_options())
            .map_err(|error| unit.tokenizer_error(&error))?;
        unit.tokens = part_semicolons(std::mem::take(&mut unit.tokens));
        unit.check_tokens(budget)?;
        unit.program = brush_parser::parse_tokens(&unit.tokens, &options).map_err(|error| match error {
            ParseError::ParsingNear(at) => unit.syntax_error("unexpected text", at.index),
            _ => unit.syntax_error("the script ends inside a command", usize::MAX),
        })?;
        Ok(unit)
    }

    fn tokenizer_error(&self, error: &TokenizerError) -> Error {
        match error {
            TokenizerError::UnterminatedSingleQuote(at)
            | TokenizerError::UnterminatedDoubleQuote(at)
            | TokenizerError::UnterminatedBackquote(at) => {
                self.syntax_error("this quote is not closed", at.index)
            }
            TokenizerError::UnterminatedHereDocuments(tags, _) => self.syntax_error(
                &format!("no line holds {tags} alone, without spaces, to end its heredoc"),
                usize::MAX,
            ),
            other => self.syntax_error(&other.to_string(), usize::MAX),
        }
    }

    fn syntax_error(&self, what: &str, character: usize) -> Error {
        let source = self.text.as_str();
        let word = source[self.offset(character)..].split_ascii_whitespace().next();
        let word = word.or(source.split_ascii_whitespace().next_back());
        Error::syntax(what, word.and_then(|word| self.text.part(word).span()))
    }

    /// Charges for the grammar's backtracking, which doubles inside each `case` and bracket.
    fn check_tokens(&self, budget: &mut Budget) -> Result<()> {
        let mut open: Vec<(&str, usize)> = Vec::new();
        let word =
            |index: Option<usize>| index.and_then(|index| self.tokens.get(index)).map_or("", Token::to_str);
        for (index, token) in self.tokens.iter().enumerate() {
            let (this, next) = (token.to_str(), word(Some(index + 1)));
            let starts_command = index == 0
                || matches!(self.tokens[index - 1], Token::Operator(..))
                || LEADS_COMMAND.contains(&word(index.checked_sub(1)))
                || matches!(word(index.checked_sub(2)), "function" | "coproc" | "for");
            let in_test = open.iter().find(|(closer, _)| *closer == "]]");
            let too_long = in_test.is_some_and(|(_, start)| index - start > TEST_TOKENS);
            if open.last().is_some_and(|(closer, _)| *closer == this)
                && (starts_command || matches!(this, ")" | "]]"))
            {
                open.pop();
            } else if let Some(closer) = closer(this).filter(|_| starts_command || this == "(") {
                open.push((closer, index));
            }
            let span = || self.span(token.location());
            if open.len() > DEPTH || too_long || (this == "coproc" && starts_command && next == this) {
                return Err(Error::too_deep(span()));
            }
            let is_descriptor =
                next.starts_with(['<', '>']) && this.bytes().all(|byte| byte.is_ascii_digit());
            let touches = || self.tokens[index + 1].location().start.index == token.location().end.index;
            if is_descriptor && this.parse::<i32>().is_err() && touches() {
                return Err(Error::syntax("no such file descriptor", span()));
            }
            let doublings = open.iter().filter(|(closer, _)| matches!(*closer, ")" | "esac")).count();
            let too_large = |_| Error::new("the script is too large or too deeply nested to parse", span());
            budget.spend((40 + this.len() / 8) << doublings.min(24)).map_err(too_large)?;
        }
        Ok(())
    }

    fn offset(&self, character: usize) -> usize {
        self.offsets.get(character).copied().unwrap_or(self.text.len())
    }

    fn range(&self, location: &SourceSpan) -> Range<usize> {
        self.offset(location.start.index)..self.offset(location.end.index)
    }

    pub(crate) fn span(&self, location: &SourceSpan) -> Option<Span> {
        self.text.slice(self.range(location)).span()
    }

    pub(crate) fn size(&self, location: &SourceSpan) -> usize {
        self.range(location).len()
    }

    pub(crate) fn word(&self, word: &ast::Word) -> Text {
        word.loc.as_ref().map_or_else(|| Text::plain(&word.value), |at| self.locate(&word.value, at))
    }

    /// Finds a token's text in the source. The tokenizer drops line continuations, comments inside
    /// `$(...)` and the tabs of `<<-`, and turns blanks into spaces, so the two are matched piecewise.
    pub(crate) fn locate(&self, token: &str, location: &SourceSpan) -> Text {
        let range = self.range(location);
        let source = self.text.as_str().get(range.clone()).unwrap_or_default();
        if let Some(start) = source.find(token) {
            return self.text.part(&source[start..start + token.len()]);
        }
        let (mut located, mut token, mut source) = (Text::default(), token, source);
        while let Some(wanted) = token.chars().next() {
            let pairs = token.chars().zip(source.chars());
            let common: usize = pairs.take_while(|(a, b)| a == b).map(|(a, _)| a.len_utf8()).sum();
            located.push(&self.text.part(&source[..common]));
            (token, source) = (&token[common..], &source[common..]);
            match source.chars().next() {
                _ if common > 0 => {}
                None => return located.followed_by(token),
                Some('\\') if source.starts_with("\\\n") => source = &source[2..],
                Some('\t') if wanted == ' ' => {
                    located = located.followed_by(" ");
                    (token, source) = (&token[1..], &source[1..]);
                }
                Some(skipped) => source = &source[skipped.len_utf8()..],
            }
        }
        located
    }

    /// The elements of `NAME=(...)`, whose places the tree does not keep.
    pub(crate) fn elements(&self, assignment: &SourceSpan) -> Vec<Text> {
        let first =
            self.tokens.iter().position(|token| token.location().start.index == assignment.start.index);
        let inside = self.tokens.iter().skip(first.map_or(usize::MAX, |first| first + 2));
        let inside = inside.take_while(|token| !matches!(token, Token::Operator(text, _) if text == ")"));
        let words = inside.filter(|token| matches!(token, Token::Word(..)));
        words.map(|token| self.locate(token.to_str(), token.location())).collect()
    }

    pub(crate) fn token_count(&self) -> usize {
        self.tokens.len()
    }
}

/// Makes two tokens of the `;;` in `for ((i = 0;; i++))`, which the tokenizer takes for the end of a case.
fn part_semicolons(tokens: Vec<Token>) -> Vec<Token> {
    let (mut parted, mut in_header) = (Vec::<Token>::with_capacity(tokens.len()), false);
    for token in tokens {
        match token.to_str() {
            "(" if parted.last().is_some_and(|last| last.to_str() == "for") => in_header = true,
            "do" | "{" => in_header = false,
            ";;" if in_header => {
                parted.extend(std::iter::repeat_n(Token::Operator(";".into(), token.location().clone()), 2));
                continue;
            }
            _ => {}
        }
        parted.push(token);
    }
    parted
}

const LEADS_COMMAND: [&str; 15] = [
    "if", "then", "elif", "else", "while", "until", "do", "{", "!", "time", "-p", "coproc", "fi", "done", "}",
];

fn closer(opener: &str) -> Option<&'static str> {
    match opener {
        "(" => Some(")"),
        "{" => Some("}"),
        "[[" => Some("]]"),
        "if" => Some("fi"),
        "case" => Some("esac"),
        "for" | "while" | "until" => Some("done"),
        _ => None,
    }
}

/// Bounds the tokenizer's recursion without lexing: it is no deeper than the number of expansions
/// that are not closed at once.
fn check_expansions(text: &Text) -> Result<()> {
    let source = text.as_str();
    let mut compound = source.match_indices('$').filter(|(at, _)| {
        let rest = &source[at + 1..];
        let closer = match rest.bytes().next() {
            Some(b'{') => b'}',
            Some(b'(') => b')',
            Some(b'[') => b']',
            _ => return false,
        };
        rest.bytes().skip(1).find(|byte| b"$'\"`\\(<#\n".contains(byte) || *byte == closer) != Some(closer)
    });
    match compound.nth(COMPOUND_EXPANSIONS) {
        Some((at, _)) => {
            let message = format!("the script has more than {COMPOUND_EXPANSIONS} nested expansions");
            Err(Error::new(message, text.slice(at..at + 2).span()))
        }
        None => Ok(()),
    }
}
