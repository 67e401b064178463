//! The text of a table whose rows are a tree.

use calicore_text::{MISSING, aligned, indented, printable};

use super::rows::Row;

pub struct Table<'a> {
    rows: &'a [Row],
    /// Each is a title, then a cell for each row.
    columns: Vec<Vec<String>>,
}

impl<'a> Table<'a> {
    pub fn new(rows: &'a [Row], name_width: usize) -> Self {
        let mut table = Self { rows, columns: Vec::new() };
        table.add("Path", |row| Some(indented(&row.path, name_width)));
        table
    }

    pub fn add(&mut self, title: &str, cell: impl Fn(&Row) -> Option<String>) {
        let cells = self.rows.iter().map(|row| cell(row).unwrap_or_else(|| MISSING.to_owned()));
        self.columns.push(std::iter::once(printable(title).into_owned()).chain(cells).collect());
    }

    pub fn add_numbers(&mut self, title: &str, decimals: usize, cell: impl Fn(&Row) -> Option<f64>) {
        self.add(title, |row| cell(row).map(|number| format!("{number:.decimals$}")));
    }

    /// Whether a cell after the first `columns` is missing.
    pub fn has_gaps(&self, columns: usize) -> bool {
        self.columns.iter().skip(columns).flatten().any(|cell| cell == MISSING)
    }

    pub fn text(&self) -> String {
        let line = |row: usize| self.columns.iter().map(|column| column[row].clone()).collect();
        aligned(&Vec::from_iter((0..=self.rows.len()).map(line)), usize::MAX)
    }
}
