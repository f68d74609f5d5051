//! `--seq-lengths`: the length of each sample in tokens, one a line.

use std::sync::Arc;

use pipeplan_diagnostics::{Refusal, Source};
use pipeplan_job::Key;
use pipeplan_syntax::load;

use super::model::path_of;
use super::reading::Reading;

/// About ten million samples.
const MAX_BYTES: u64 = 64 << 20;

impl Reading<'_> {
    /// Reads the file that a flag or a scenario names.
    pub(crate) fn stated_lengths(&mut self) -> Result<(), Refusal> {
        let Some((_, entry)) = self.docs.stated(Key::SeqLengths) else { return Ok(()) };
        let blame =
            |refusal: Refusal| if refusal.labels.is_empty() { refusal.at(&entry.span) } else { refusal };
        let lengths = load(self.files, &path_of(entry), MAX_BYTES).and_then(|text| parse(&text.source));
        self.docs.lengths = Some(lengths.map_err(blame)?);
        Ok(())
    }
}

/// Blank lines, comments, a heading and empty samples are passed over.
fn parse(source: &Arc<Source>) -> Result<Arc<[u32]>, Refusal> {
    let (mut lengths, mut start, mut is_heading) = (Vec::new(), 0, true);
    for line in source.text().split_inclusive(['\n', '\r']) {
        let content = line.split('#').next().unwrap_or_default();
        let cell = content.trim_matches(|c: char| c.is_whitespace() || matches!(c, ',' | ';' | '"'));
        is_heading &= cell.chars().next().is_none_or(char::is_alphabetic);
        // Data frames write whole numbers with a point, and NumPy with an exponent. `1.000` may be a thousand.
        let is_grouped = cell.split_once('.').is_some_and(|(_, decimals)| decimals.len() == 3);
        match cell.parse::<f64>() {
            _ if is_heading || cell.is_empty() => {}
            Ok(length) if f64::from(length as u32) == length && !is_grouped => {
                lengths.extend((length > 0.0).then_some(length as u32))
            }
            _ => {
                let shown: String = cell.chars().take(40).collect();
                return Err(Refusal::new(format!("`{shown}` is not the length of a sample"))
                    .at(&Some(source.span(start..start + content.trim_end().len())))
                    .help(
                        "write one whole number of tokens on each line, without separators or other columns"
                            .to_owned(),
                    ));
            }
        }
        start += line.len();
    }
    if lengths.is_empty() {
        return Err(Refusal::new(format!("{} holds no sample lengths", source.name()))
            .help("write one whole number of tokens on each line".to_owned()));
    }
    Ok(lengths.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<Vec<u32>, String> {
        parse(&Source::new("lengths.txt", text.to_owned()))
            .map(|lengths| lengths.to_vec())
            .map_err(|refusal| refusal.message)
    }

    #[test]
    fn lengths_are_read_as_tools_write_them() {
        for text in [
            "12\n3400\n",
            "length\r\n12\r\n\r\n0\r\n3400",
            "# tokens\n\"12\",\n 3400.0 # long\n",
            "1.2000e+01\r3.4000e+03\r",
        ] {
            assert_eq!(read(text), Ok(vec![12, 3400]), "{text:?}");
        }
    }

    #[test]
    fn what_is_no_length_is_refused() {
        for cell in ["3,400", "3.400", "1.000", "-5", "12 13", "nan", "total", "5e12"] {
            assert_eq!(
                read(&format!("12\n{cell}\n")),
                Err(format!("`{cell}` is not the length of a sample"))
            );
        }
        assert_eq!(read("length\n"), Err("lengths.txt holds no sample lengths".to_owned()));
    }
}
