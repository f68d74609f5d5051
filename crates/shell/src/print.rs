//! `echo`, `printf`, and backslash escapes.

use crate::limits::Result;
use crate::options::short_options;
use crate::shell::Shell;
use crate::status::Status;
use crate::text::Text;

/// Whose escapes they are. `echo -e` leaves `\"` and `\101` as they stand.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Escapes {
    Echo,
    Quote,
}

/// The text as one word of bash.
pub(crate) fn quoted(text: &Text) -> Text {
    let parts: Vec<_> = text.as_str().split('\'').map(|part| text.part(part)).collect();
    Text::join(&[Text::plain("'"), Text::join(&parts, r"'\''"), Text::plain("'")], "")
}

/// The length and the meaning of the escape at the start of `text`. `None` for a number or a control code.
fn escape(text: &str, whose: Escapes) -> (usize, Option<&str>) {
    let meaning = match text.as_bytes().get(1) {
        Some(b'n') => "\n",
        Some(b't') => "\t",
        Some(b'r') => "\r",
        Some(b'\\') => "\\",
        Some(b'"' | b'\'' | b'?') if whose == Escapes::Quote => &text[1..2],
        Some(b'0'..=b'7' | b'a' | b'b' | b'c' | b'e' | b'E' | b'f' | b'u' | b'U' | b'v' | b'x') => {
            return (2, None);
        }
        _ => return (1, Some("\\")),
    };
    (2, Some(meaning))
}

impl Shell<'_> {
    pub(crate) fn unescaped(&mut self, text: &Text, whose: Escapes) -> Result<Text> {
        let (mut done, mut edits) = (0, vec![]);
        for (at, _) in text.as_str().match_indices('\\') {
            if at >= done {
                let (length, Some(meaning)) = escape(&text.as_str()[at..], whose) else {
                    return Ok(Text::hole(self.unevaluated(text)));
                };
                done = at + length;
                edits.push((at..done, Text::plain(meaning)));
            }
        }
        self.spliced(text, edits)
    }

    pub(crate) fn echo(&mut self, arguments: &[Text]) -> Result<Text> {
        let letters = |word: &'_ Text| {
            let letters = word.as_str().strip_prefix('-').filter(|letters| !letters.is_empty())?;
            letters.chars().all(|letter| "neE".contains(letter)).then(|| letters.to_owned())
        };
        let options: Vec<_> = arguments.iter().map_while(letters).collect();
        let (text, options) = (Text::join(&arguments[options.len()..], " ").into_field(), options.concat());
        let text = if options.rfind('e') > options.rfind('E') {
            self.unescaped(&text, Escapes::Echo)?
        } else {
            text
        };
        Ok(text.followed_by(if options.contains('n') { "" } else { "\n" }))
    }

    pub(crate) fn printf(&mut self, arguments: &[Text]) -> Result<Option<Text>> {
        let (options, [format, values @ ..]) = short_options(arguments, "v") else {
            return Ok(None);
        };
        let printed = match self.formatted(format, values)? {
            Some(printed) if options.iter().all(|(letter, _)| *letter == 'v') => printed,
            _ => {
                let cause = self.unevaluated(&Text::join(arguments, " "));
                self.state.status = Status::Unknown(cause.clone());
                Text::hole(cause)
            }
        };
        let Some((_, name)) = options.iter().find(|(letter, _)| *letter == 'v') else {
            return Ok(Some(printed));
        };
        self.set_named(name, printed)?;
        if self.fault.take().is_some() {
            self.state.status = Status::Code(1);
        }
        Ok(Some(Text::default()))
    }

    fn formatted(&mut self, format: &Text, mut values: &[Text]) -> Result<Option<Text>> {
        let format = self.unescaped(format, Escapes::Quote)?;
        let conversions = format.as_str().replace("%%", "").matches('%').count();
        // With several conversions, it matters how many words an unknown stands for.
        if format.is_hole() || (conversions > 1 && values.iter().any(Text::is_uncounted)) {
            return Ok(None);
        }
        let mut printed = Text::default();
        loop {
            let (mut done, mut fields) = (0, vec![]);
            for (at, _) in format.as_str().match_indices('%') {
                if at < done {
                    continue;
                }
                let rest = &format.as_str()[at + 1..];
                let Some(end) = rest.find(|c: char| c.is_ascii_alphabetic() || c == '%') else {
                    return Ok(None);
                };
                done = at + end + 2;
                let field = match &rest[..=end] {
                    "%" => Some(Text::plain("%")),
                    conversion => {
                        self.converted(conversion, values.split_off_first().cloned().unwrap_or_default())?
                    }
                };
                let Some(field) = field else { return Ok(None) };
                fields.push((at..done, field));
            }
            let round = self.spliced(&format, fields)?;
            self.budget.append(&mut printed, &round)?;
            if values.is_empty() || conversions == 0 {
                return Ok(Some(printed.into_field()));
            }
        }
    }

    /// One conversion without its `%`, such as `s` or `03d`.
    fn converted(&mut self, conversion: &str, value: Text) -> Result<Option<Text>> {
        let (width, letter) = conversion.split_at(conversion.len() - 1);
        let is_integer = value.number::<i64>().is_some_and(|number| number.to_string() == value.as_str());
        let size = if width.is_empty() {
            Ok(0)
        } else {
            width.trim_start_matches('-').parse::<u8>().map(usize::from)
        };
        let (Ok(size), false) = (size, width.starts_with('+')) else { return Ok(None) };
        let value = match letter {
            "s" => value,
            "b" => self.unescaped(&value, Escapes::Echo)?,
            "q" => return Ok(escaped(&value).filter(|_| size == 0)),
            "d" | "i" if value.is_empty() => Text::plain("0"),
            "d" | "i" if is_integer || value.is_hole() => value,
            _ => return Ok(None),
        };
        Ok(Some(match value.number::<i64>() {
            _ if size == 0 => value,
            _ if width.starts_with('-') => value.map(|text| format!("{text:<size$}")),
            Some(number) if width.starts_with('0') && "di".contains(letter) => {
                value.map(|_| format!("{number:0size$}"))
            }
            _ => value.map(|text| format!("{text:>size$}")),
        }))
    }
}

/// `%q`.
fn escaped(text: &Text) -> Option<Text> {
    let mut escaped = Text::plain(if text.is_empty() { "''" } else { "" });
    if text.as_str().contains(|c: char| c.is_control() || "#~".contains(c)) {
        return None;
    }
    let mut done = 0;
    for (at, _) in text.as_str().match_indices(|c| " !\"$&'()*,;<>?[\\]^`{|}".contains(c)) {
        escaped.push(&text.slice(done..at).followed_by("\\"));
        done = at;
    }
    escaped.push(&text.tail(done));
    Some(escaped)
}
