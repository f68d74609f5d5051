//! A log as a stream of lines, in bounded memory.

use std::borrow::Cow;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use pipeplan_syntax::{Files, stream};

/// The rest of a longer line is passed over.
const MOST_LINE_BYTES: usize = 64 << 10;
const ESCAPE: char = '\x1b';

/// The first line of a plain or gzipped file.
pub fn opening(files: &Files, path: &Path) -> io::Result<String> {
    let mut line = Vec::new();
    BufReader::new(stream(files, path)?.take(1 << 10)).read_until(b'\n', &mut line)?;
    Ok(String::from_utf8_lossy(&line).into_owned())
}

/// Hands over each line with its number, and without its colours. Each redraw of a progress bar comes as a line,
/// with the number of the line that it is drawn on.
pub fn for_each_line(files: &Files, path: &Path, mut visit: impl FnMut(usize, &str)) -> io::Result<()> {
    let mut text = BufReader::with_capacity(MOST_LINE_BYTES, stream(files, path)?);
    let (mut line, mut number) = (Vec::new(), 1);
    loop {
        let buffer = match text.fill_buf() {
            Ok([]) => break,
            Ok(buffer) => buffer,
            // A zipped log can be cut off too.
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => break,
            Err(error) => return Err(error),
        };
        let end = memchr::memchr2(b'\n', b'\r', buffer);
        let length = end.unwrap_or(buffer.len());
        line.extend_from_slice(&buffer[..length.min(MOST_LINE_BYTES - line.len())]);
        if let Some(end) = end {
            if !line.is_empty() {
                visit(number, &plain(&line));
            }
            number += usize::from(buffer[end] == b'\n');
            line.clear();
        }
        text.consume(length + usize::from(end.is_some()));
    }
    // A figure that the end of the file cuts into is another figure.
    visit(number, plain(&line).trim_end_matches(|c: char| c.is_ascii_digit() || ".,".contains(c)));
    Ok(())
}

fn plain(bytes: &[u8]) -> Cow<'_, str> {
    let line = str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::Borrowed);
    if !line.contains(ESCAPE) {
        return line;
    }
    let mut parts = line.split(ESCAPE);
    let first = parts.next();
    // A colour's code ends at its first letter.
    let others =
        parts.map(|part| part.split_once(|c: char| c.is_ascii_alphabetic()).map_or("", |(_, rest)| rest));
    Cow::Owned(first.into_iter().chain(others).collect())
}
