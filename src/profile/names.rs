//! Numbers for the names in a profile. Each table is bounded, and what does not fit gets its first entry.

use std::sync::Arc;

use foldhash::fast::FixedState;
use indexmap::IndexSet;

const MAX_NAME_BYTES: usize = 256;
const MAX_TEXT_BYTES: usize = 2 << 20;
const MAX_ENTRIES: usize = 1 << 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Name(u32);

impl Name {
    const TOO_MANY: Self = Self(0);
    const EMPTY: Self = Self(1);
    /// The class of a buffer whose owner is not known.
    pub const MALLOC: Self = Self(2);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Function {
    pub name: Name,
    pub file: Name,
}

pub struct Names {
    texts: IndexSet<Arc<str>, FixedState>,
    text_bytes: usize,
    locations: IndexSet<(Function, i32), FixedState>,
}

/// A copy that another thread can read.
#[derive(Default)]
pub struct Glossary {
    texts: Vec<Arc<str>>,
    pub locations: Vec<(Function, i32)>,
}

impl Glossary {
    pub fn text(&self, name: Name) -> &str {
        &self.texts[name.0 as usize]
    }
}

/// Bytes in any encoding, as UTF-8 of a bounded length. The end is kept, since it says most of a path or a name.
pub fn shortened(bytes: &[u8]) -> String {
    let text = String::from_utf8_lossy(&bytes[bytes.len().saturating_sub(2 * MAX_NAME_BYTES)..]);
    match (text.len().saturating_sub(MAX_NAME_BYTES)..).find(|&start| text.is_char_boundary(start)) {
        Some(start @ 1..) => format!("…{}", &text[start..]),
        _ => text.into(),
    }
}

impl Default for Names {
    fn default() -> Self {
        let texts = ["(too many names)", "", "(malloc)"].into_iter().map(Arc::from).collect();
        let locations = [(Function { name: Name::TOO_MANY, file: Name::EMPTY }, 0)].into_iter().collect();
        Self { texts, text_bytes: 0, locations }
    }
}

impl Names {
    pub fn name(&mut self, text: &str) -> Name {
        match self.texts.get_index_of(text) {
            Some(index) => Name(index as u32),
            None if self.text_bytes >= MAX_TEXT_BYTES || self.texts.len() >= MAX_ENTRIES => Name::TOO_MANY,
            None => {
                self.text_bytes += text.len();
                Name(self.texts.insert_full(text.into()).0 as u32)
            }
        }
    }

    pub fn location(&mut self, function: Function, line: i32) -> u16 {
        match self.locations.len() {
            MAX_ENTRIES => self.locations.get_index_of(&(function, line)).unwrap_or(0) as u16,
            _ => self.locations.insert_full((function, line)).0 as u16,
        }
    }

    pub fn glossary(&self) -> Glossary {
        Glossary { texts: self.texts.iter().cloned().collect(), locations: self.locations.iter().copied().collect() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_does_not_fit_is_called_too_many() {
        let mut names = Names::default();
        let first = Function { name: names.name("first"), file: Name::EMPTY };
        let kept = names.location(first, -1);
        for line in 0..100_000 {
            let name = names.name(&format!("{line:100}"));
            names.location(Function { name, ..first }, line);
        }
        assert_eq!((names.name("first"), names.location(first, -1)), (first.name, kept));
        assert_eq!((names.name("new"), names.location(first, -2)), (Name::TOO_MANY, 0));
    }

    #[test]
    fn a_long_name_keeps_its_end() {
        assert_eq!(shortened(b"caf\xe9"), "caf\u{fffd}");
        assert_eq!(shortened(format!("{}z", "é".repeat(999)).as_bytes()), format!("…{}z", "é".repeat(127)));
    }
}
