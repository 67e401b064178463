//! Lines up cells.

use unicode_width::UnicodeWidthStr;

use crate::label;

/// In place of what was not measured.
pub const MISSING: &str = "-";

/// How many cells of a terminal `text` takes.
#[inline]
pub fn width(text: &str) -> usize {
    if text.is_ascii() { text.len() } else { text.width() }
}

/// Appends `count` spaces.
#[inline]
pub fn push_spaces(line: &mut String, count: usize) {
    const SPACES: &str = "                                ";
    (0..count / SPACES.len()).for_each(|_| line.push_str(SPACES));
    line.push_str(&SPACES[..count % SPACES.len()]);
}

/// Appends `text` in a cell `cell_width` wide, and the space that ends the cell.
#[inline]
pub fn push_cell(line: &mut String, text: &str, cell_width: usize, align_right: bool) {
    let padding = cell_width.saturating_sub(width(text));
    push_spaces(line, if align_right { padding } else { 0 });
    line.push_str(text);
    push_spaces(line, if align_right { 1 } else { padding + 1 });
}

/// The last of `path`, indented by its depth.
pub fn indented(path: &[String], width: usize) -> String {
    path.split_last()
        .map(|(name, parents)| "  ".repeat(parents.len()) + &label(name, width))
        .unwrap_or_default()
}

/// A line for each of `rows`. The first column is flush left, and so are those from `words` on.
pub fn aligned(rows: &[Vec<String>], words: usize) -> String {
    let mut widths = Vec::new();
    for row in rows {
        widths.resize(widths.len().max(row.len()), 0);
        widths.iter_mut().zip(row).for_each(|(widest, cell)| *widest = width(cell).max(*widest));
    }
    let line = |row: &Vec<String>| {
        let mut line = String::new();
        for (index, (cell, &width)) in row.iter().zip(&widths).enumerate() {
            push_cell(&mut line, cell, width, (1..words).contains(&index));
            line.push(' ');
        }
        line.trim_end().to_owned() + "\n"
    };
    rows.iter().map(line).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_line_up_after_wide_characters() {
        let rows =
            [["Path", "Time", "Verdict"], ["計算域", "1.5", "ok"]].map(|row| row.map(str::to_owned).to_vec());
        assert_eq!(aligned(&rows, 2), "Path    Time  Verdict\n計算域   1.5  ok\n");
    }
}
