//! Finds the records in one line of a log.
//!
//! A record may follow a collector's prefix, or the stump of a line that was cut off, so each opening
//! `{"tally_ledger":` is tried where it stands. Collectors that keep JSON quote the line as a string, or parse it
//! and write it again; those lines are parsed whole and searched.

use memchr::memmem;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::record::{FORMAT_VERSION, Record};

const KEY: &str = "tally_ledger";
const OPENING: &[u8] = b"{\"tally_ledger\":";

/// The most JSON that is parsed into a tree, which takes many times the memory of its text. A record is under 3 KiB.
const ENVELOPE_LIMIT: usize = 1 << 18;

/// The most characters of a parser's complaint that are kept, since it quotes the log.
const COMPLAINT_LIMIT: usize = 200;

pub enum Found {
    Record(Box<Record>),
    /// The start of a record, and not its end.
    CutOff,
    /// Whole JSON that is not what its version promises, and why.
    Malformed(String),
    UnknownVersion(u64),
}

#[derive(Deserialize)]
struct Header {
    tally_ledger: Value,
}

/// Appends what `line` holds to `found`.
pub fn scan(line: &[u8], found: &mut Vec<Found>) {
    let before = found.len();
    for start in memmem::find_iter(line, OPENING) {
        let rest = &line[start..];
        let end = memmem::find(&rest[1..], OPENING).map_or(rest.len(), |next| next + 1);
        found.push(parse(&rest[..end.min(ENVELOPE_LIMIT)]));
    }
    if found.len() > before {
        return;
    }
    let quoted_key = |at: usize| matches!(line.get(at + KEY.len()), Some(b'"' | b'\\'));
    if !memmem::find_iter(line, KEY).any(quoted_key) {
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

fn search(value: &Value, found: &mut Vec<Found>) {
    match value {
        Value::Object(fields) if fields.contains_key(KEY) => found.push(parse(value.to_string().as_bytes())),
        Value::Object(fields) => fields.values().for_each(|field| search(field, found)),
        Value::Array(items) => items.iter().for_each(|item| search(item, found)),
        Value::String(text) => scan(text.as_bytes(), found),
        _ => {}
    }
}

fn parse(json: &[u8]) -> Found {
    let complaint = match leading::<Box<Record>>(json) {
        Ok(record) if record.tally_ledger == FORMAT_VERSION => return Found::Record(record),
        Ok(record) => return Found::UnknownVersion(record.tally_ledger),
        Err(error) => error.to_string(),
    };
    match leading::<Header>(json).map(|header| header.tally_ledger.as_u64()) {
        Ok(Some(version)) if version != FORMAT_VERSION => Found::UnknownVersion(version),
        Ok(_) => {
            // The parser's own position counts from the record, and would contradict the log's line number.
            let reason = complaint.rsplit_once(" at line ").map_or(&*complaint, |(reason, _)| reason);
            Found::Malformed(reason.chars().take(COMPLAINT_LIMIT).collect())
        }
        Err(_) => Found::CutOff,
    }
}

/// Parses the value that `json` starts with, whatever follows it.
fn leading<T: DeserializeOwned>(json: &[u8]) -> serde_json::Result<T> {
    T::deserialize(&mut serde_json::Deserializer::from_slice(json))
}
