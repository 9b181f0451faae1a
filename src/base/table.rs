//! A table for a terminal, with its columns aligned.

/// Lines of cells, of which the first line holds the headings.
pub struct TextTable {
    lines: Vec<Vec<String>>,
}

impl TextTable {
    pub fn new(headings: &[&str]) -> Self {
        Self { lines: vec![headings.iter().map(ToString::to_string).collect()] }
    }

    /// Adds a line, which must have a cell for each heading.
    pub fn add(&mut self, cells: Vec<String>) {
        self.lines.push(cells);
    }

    pub fn aligned(&self) -> String {
        let mut text = String::new();
        for cells in &self.lines {
            let mut line = String::new();
            for (column, cell) in cells.iter().enumerate() {
                let width = self.width_of(column);
                line += &format!("{cell:width$}  ");
            }
            text += line.trim_end();
            text.push('\n');
        }
        text
    }

    fn width_of(&self, column: usize) -> usize {
        self.lines.iter().map(|cells| cells[column].len()).max().unwrap_or_default()
    }
}
