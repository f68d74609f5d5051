//! One table of results, as text, Markdown or CSV.

use comfy_table::{CellAlignment, presets};
use pipeplan_diagnostics::{Refusal, refuse};
use pipeplan_render::answer;

use crate::style::printable;

const MOST_SHOWN: usize = 256;

/// Columns whose cells are all numbers are aligned to the right.
pub(crate) struct Table {
    header: Vec<String>,
    rows: Vec<Vec<String>>,
}

impl Table {
    pub(crate) fn new(header: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { header: header.into_iter().map(Into::into).collect(), rows: vec![] }
    }

    pub(crate) fn row(&mut self, cells: impl IntoIterator<Item = impl Into<String>>) {
        let mut row: Vec<String> = cells.into_iter().map(Into::into).collect();
        row.resize(self.header.len(), String::new());
        self.rows.push(row);
    }

    /// Drops the columns that say nothing.
    pub(crate) fn without_empty_columns(mut self) -> Self {
        for column in (0..self.header.len()).rev() {
            if self.rows.iter().all(|row| row[column].is_empty()) {
                self.rows.iter_mut().chain([&mut self.header]).for_each(|row| drop(row.remove(column)));
            }
        }
        self
    }

    fn is_numeric(&self, column: usize) -> bool {
        self.rows.iter().all(|row| row[column].is_empty() || is_number(&row[column]))
    }

    pub(crate) fn text(&self) -> String {
        let mut table = comfy_table::Table::new();
        table.load_style(presets::NOTHING).set_header(&self.header);
        table
            .add_rows(self.rows.iter().map(|row| row.iter().map(|cell| printable(cell)).collect::<Vec<_>>()));
        for (index, column) in table.column_iter_mut().enumerate() {
            column.set_padding((0, 2));
            if self.is_numeric(index) {
                column.set_cell_alignment(CellAlignment::Right);
            }
        }
        table.trim_fmt() + "\n"
    }

    /// For a page, which shows only the first rows of a long table.
    pub(crate) fn shown(&self) -> answer::Table {
        let cells = |row: &Vec<String>| row.iter().map(|cell| printable(cell)).collect();
        answer::Table {
            title: String::new(),
            header: self.header.clone(),
            numeric: (0..self.header.len()).map(|column| self.is_numeric(column)).collect(),
            rows: self.rows.iter().take(MOST_SHOWN).map(cells).collect(),
            left_out: self.rows.len().saturating_sub(MOST_SHOWN),
        }
    }

    pub(crate) fn markdown(&self) -> String {
        let line = |cells: Vec<String>| format!("| {} |\n", cells.join(" | "));
        let escaped = |row: &Vec<String>| line(row.iter().map(|cell| markdown_text(cell)).collect());
        let rule =
            (0..self.header.len()).map(|column| if self.is_numeric(column) { "--:" } else { "---" }.into());
        [escaped(&self.header), line(rule.collect())]
            .into_iter()
            .chain(self.rows.iter().map(escaped))
            .collect()
    }

    pub(crate) fn csv(&self) -> Result<Vec<u8>, Refusal> {
        let mut writer = csv::Writer::from_writer(Vec::new());
        for row in [&self.header].into_iter().chain(&self.rows) {
            writer.write_record(row.iter().map(|cell| spreadsheet_text(cell))).map_err(refuse)?;
        }
        writer.into_inner().map_err(refuse)
    }
}

fn is_number(cell: &str) -> bool {
    cell.trim_end_matches(['%', 'x']).parse::<f64>().is_ok_and(f64::is_finite)
}

/// Text that Markdown shows as it is.
pub(crate) fn markdown_text(text: &str) -> String {
    let escape = |c: char| if "\\`*_[]<>|&~$".contains(c) { vec!['\\', c] } else { vec![c] };
    printable(text).chars().flat_map(escape).collect()
}

/// Text that a spreadsheet does not take for a formula.
fn spreadsheet_text(text: &str) -> String {
    let formula = text.trim_start().starts_with(['=', '+', '-', '@']) && !is_number(text);
    format!("{}{}", if formula { "'" } else { "" }, printable(text))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn users_text_stays_text() {
        let mut table = Table::new(["name", "time"]);
        table.row(["=SUM(A1)|<b>\n", "-1.5"]);
        assert_eq!(table.csv().unwrap(), b"name,time\n'=SUM(A1)|<b>\\n,-1.5\n");
        assert_eq!(table.markdown(), "| name | time |\n| --- | --: |\n| =SUM(A1)\\|\\<b\\>\\\\n | -1.5 |\n");
    }
}
