//! Finds the records in one line of a log.
//!
//! A record may follow a collector's prefix, or the stump of a line that was cut off, so each opening, such as
//! `{"tally_ledger":`, is tried where it stands. Collectors that keep JSON quote the line as a string, or parse it
//! and write it again; those lines are parsed whole and searched.

use memchr::memmem;
use serde::de::DeserializeOwned;
use serde_json::Value;

/// The most JSON that is parsed into a tree, which takes many times the memory of its text. A record is under 3 KiB.
const ENVELOPE_LIMIT: usize = 1 << 18;

/// The most characters of a parser's complaint that are kept, since it quotes the log.
const COMPLAINT_LIMIT: usize = 200;

/// A kind of record that a log may hold.
pub trait Entry: Sized {
    /// Its first key, and the bytes that it starts with.
    const KEY: &str;
    const OPENING: &[u8];
    const NOUN: &str;
    /// What writes it, for someone whose log has none.
    const ORIGIN: &str;

    /// Reads the record that `json` starts with.
    fn parse(json: &[u8]) -> Found<Self>;
}

pub enum Found<T> {
    Record(Box<T>),
    /// The start of a record, and not its end.
    CutOff,
    /// Whole JSON that is not what its version promises, and why.
    Malformed(String),
    /// Why the log cannot be read any further. It completes "line 7 ...".
    Unreadable(String),
}

impl<T> Found<T> {
    pub fn malformed(error: &serde_json::Error) -> Self {
        // The parser's own position counts from the record, and would contradict the log's line number.
        let complaint = error.to_string();
        let reason = complaint.rsplit_once(" at line ").map_or(&*complaint, |(reason, _)| reason);
        Self::Malformed(reason.chars().take(COMPLAINT_LIMIT).collect())
    }
}

/// Appends what `line` holds to `found`.
pub fn scan<T: Entry>(line: &[u8], found: &mut Vec<Found<T>>) {
    let before = found.len();
    for start in memmem::find_iter(line, T::OPENING) {
        let rest = &line[start..];
        let end = memmem::find(&rest[1..], T::OPENING).map_or(rest.len(), |next| next + 1);
        found.push(T::parse(&rest[..end.min(ENVELOPE_LIMIT)]));
    }
    if found.len() > before {
        return;
    }
    let quoted_key = |at: usize| matches!(line.get(at + T::KEY.len()), Some(b'"' | b'\\'));
    if !memmem::find_iter(line, T::KEY).any(quoted_key) {
        return;
    }
    let line = &line[..line.len().min(ENVELOPE_LIMIT)];
    // A prefix may hold a brace or two of its own.
    for brace in memchr::memchr_iter(b'{', line).take(4) {
        if let Ok(envelope) = leading(&line[brace..]) {
            search(&envelope, found);
        }
        if found.len() > before {
            return;
        }
    }
    found.push(Found::CutOff);
}

fn search<T: Entry>(value: &Value, found: &mut Vec<Found<T>>) {
    match value {
        Value::Object(fields) if fields.contains_key(T::KEY) => found.push(T::parse(value.to_string().as_bytes())),
        Value::Object(fields) => fields.values().for_each(|field| search(field, found)),
        Value::Array(items) => items.iter().for_each(|item| search(item, found)),
        Value::String(text) => scan(text.as_bytes(), found),
        _ => {}
    }
}

/// Parses the value that `json` starts with, whatever follows it.
pub fn leading<T: DeserializeOwned>(json: &[u8]) -> serde_json::Result<T> {
    T::deserialize(&mut serde_json::Deserializer::from_slice(json))
}
