//! Lays text out in 100 columns, whatever it holds.

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::model::source::printable;

pub const COLUMNS: usize = 100;

const GAP: &str = "  ";
const CUT: &str = "...";
const TAB: usize = 4;

/// As the terminal numbers them.
#[derive(Clone, Copy)]
pub enum Colour {
    Bold = 1,
    Red = 31,
    Green = 32,
    Yellow = 33,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    /// Never cut.
    Number,
    /// Loses its start.
    Path,
    /// Loses its end.
    Text,
}

pub struct Cell {
    text: String,
    kind: Kind,
    colour: Option<Colour>,
}

impl Cell {
    fn new(text: &str, kind: Kind) -> Self {
        Self {
            text: plain(text),
            kind,
            colour: None,
        }
    }

    pub fn number(number: impl ToString) -> Self {
        Self::new(&number.to_string(), Kind::Number)
    }

    pub fn path(path: String) -> Self {
        Self::new(&path, Kind::Path)
    }

    pub fn text(text: &str) -> Self {
        Self::new(text, Kind::Text)
    }

    pub fn coloured(self, colour: Option<Colour>) -> Self {
        Self { colour, ..self }
    }

    fn padded(&self, width: usize) -> String {
        let text = match self.kind {
            Kind::Path => end_of(&self.text, width),
            _ => start_of(&self.text, width),
        };
        let padding = " ".repeat(width.saturating_sub(text.width()));
        match self.kind {
            Kind::Number => padding + &text,
            _ => text + &padding,
        }
    }
}

pub struct Page {
    text: String,
    has_colour: bool,
}

impl Page {
    pub fn new(has_colour: bool) -> Self {
        let text = String::new();
        Self { text, has_colour }
    }

    pub fn finish(self) -> String {
        self.text
    }

    pub fn heading(&mut self, text: &str) {
        if !self.text.is_empty() {
            self.text.push('\n');
        }
        self.coloured_line(text, Some(Colour::Bold));
    }

    pub fn line(&mut self, text: &str) {
        self.coloured_line(text, None);
    }

    pub fn coloured_line(&mut self, text: &str, colour: Option<Colour>) {
        let text = start_of(plain(text).trim_end(), COLUMNS);
        self.text += &(self.paint(text, colour) + "\n");
    }

    /// The first row decides each column's kind. Later rows may be shorter.
    pub fn table(&mut self, headings: &[&str], mut rows: Vec<Vec<Cell>>) {
        let kinds: Vec<_> = rows.iter().take(1).flatten().map(|c| c.kind).collect();
        if !headings.is_empty() {
            let cells = headings.iter().zip(&kinds);
            rows.insert(0, cells.map(|(text, &k)| Cell::new(text, k)).collect());
        }
        let mut widths = vec![0; kinds.len()];
        for row in &rows {
            for (width, cell) in widths.iter_mut().zip(row) {
                *width = cell.text.width().max(*width);
            }
        }
        widths.iter_mut().for_each(|w| *w = COLUMNS.min(*w));
        while widths.iter().sum::<usize>() + GAP.len() * widths.len() > COLUMNS + GAP.len() {
            let cuttable = (0..widths.len()).filter(|&at| kinds[at] != Kind::Number);
            match cuttable.max_by_key(|&at| widths[at]) {
                Some(widest) if widths[widest] > CUT.len() => widths[widest] -= 1,
                _ => break,
            }
        }
        for row in rows {
            let cells = row.iter().zip(&widths);
            let cells = cells.map(|(cell, &width)| self.paint(cell.padded(width), cell.colour));
            let line = cells.collect::<Vec<_>>().join(GAP);
            self.text += line.trim_end();
            self.text.push('\n');
        }
    }

    fn paint(&self, text: String, colour: Option<Colour>) -> String {
        match colour.filter(|_| self.has_colour) {
            Some(colour) => format!("\x1b[{}m{text}\x1b[0m", colour as u8),
            None => text,
        }
    }
}

/// With spaces for tabs, and nothing that steers a terminal.
pub fn plain(text: &str) -> String {
    let text = printable(text);
    let mut pieces = text.split('\t');
    let first = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(first, |text, piece| {
        let spaces = " ".repeat(TAB - text.width() % TAB);
        text + &spaces + piece
    })
}

fn start_of(text: &str, width: usize) -> String {
    match text.width() <= width {
        true => text.to_owned(),
        false => fitting(text.chars(), width).collect::<String>() + CUT,
    }
}

pub fn end_of(text: &str, width: usize) -> String {
    if text.width() <= width {
        return text.to_owned();
    }
    let kept: Vec<_> = fitting(text.chars().rev(), width).collect();
    CUT.chars().chain(kept.into_iter().rev()).collect()
}

/// As many as leave room for the mark of a cut.
fn fitting(characters: impl Iterator<Item = char>, width: usize) -> impl Iterator<Item = char> {
    let mut used = CUT.len();
    characters.take_while(move |character| {
        used += character.width().unwrap_or(0);
        used <= width
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_cut_to_fit_and_numbers_are_not() {
        let mut page = Page::new(false);
        let path = Cell::path("目录/".repeat(40) + "a.hip:7");
        let name = Cell::text(&format!("f\x1b<{}>", "int, ".repeat(40)));
        page.table(&[], vec![vec![path, Cell::number(u64::MAX), name]]);
        let text = page.finish();
        assert!((COLUMNS - 1..=COLUMNS).contains(&text.trim_end().width()));
        assert!(text.contains("/a.hip:7 ") && text.contains(" 18446744073709551615  f␛<int"));
    }
}
