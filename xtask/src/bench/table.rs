//! A Markdown table that is printed a row at a time, so that a long run shows its progress.

pub struct Table {
    widths: Vec<usize>,
}

impl Table {
    /// Prints the heading. Each column has a title and the width that its cells are padded to.
    pub fn start(columns: &[(&str, usize)]) -> Self {
        let widths = columns
            .iter()
            .map(|&(title, width)| width.max(title.len()).max(3));
        let table = Self {
            widths: widths.collect(),
        };
        table.row(columns.iter().map(|(title, _)| title));
        table.row(table.widths.iter().map(|&width| "-".repeat(width)));
        table
    }

    pub fn row(&self, cells: impl IntoIterator<Item = impl AsRef<str>>) {
        for (cell, width) in cells.into_iter().zip(&self.widths) {
            print!("| {:width$} ", cell.as_ref());
        }
        println!("|");
    }
}
