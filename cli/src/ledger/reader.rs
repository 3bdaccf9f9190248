//! Streams the records of several logs, and counts what else they hold.

use std::io::{BufRead, ErrorKind, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use serde::Serialize;

use super::line::{self, Entry, Found};
use super::source;
use crate::text;

/// The longest line. An application's own lines share the log, so this is far above a record's length.
const LINE_LIMIT: u64 = 16 << 20;

#[derive(Clone, Copy)]
pub struct Position {
    /// An index into the paths that were read.
    pub log: usize,
    pub line: u64,
    /// The records found cut off or malformed before this one, in all logs.
    pub damaged_before: u64,
}

impl Position {
    pub fn describe(&self, paths: &[PathBuf]) -> String {
        format!("{}:{}", name(&paths[self.log]), self.line)
    }
}

#[derive(Default, Serialize)]
pub struct Skipped {
    /// Lines that hold no record. Blank ones are not counted.
    pub other_lines: u64,
    pub cut_off_records: u64,
    pub malformed_records: u64,
    pub repeated_records: u64,
    pub cut_off_gzip_files: u64,
}

impl Skipped {
    pub fn damaged(&self) -> u64 {
        self.cut_off_records + self.malformed_records
    }

    pub fn describe(&self) -> String {
        let kinds = [
            (self.other_lines, "line of other text", "lines of other text"),
            (self.cut_off_records, "record cut off", "records cut off"),
            (self.malformed_records, "malformed record", "malformed records"),
            (self.repeated_records, "repeated record", "repeated records"),
            (self.cut_off_gzip_files, "unfinished gzip file's end", "unfinished gzip files' ends"),
        ];
        let some = kinds.iter().filter(|(count, ..)| *count > 0);
        let parts: Vec<_> = some.map(|&(count, one, many)| text::counted(count, one, many)).collect();
        if parts.is_empty() { "nothing".into() } else { parts.join(", ") }
    }
}

pub fn name(path: &Path) -> String {
    if source::is_stdin(path) { "standard input".into() } else { text::printable(&path.to_string_lossy()) }
}

/// Hands `visit` each record, or the reason that it is malformed. Fails if the logs hold no good record.
pub fn read<T: Entry>(
    paths: &[PathBuf],
    mut visit: impl FnMut(Position, Result<&T, &str>) -> Result<()>,
) -> Result<Skipped> {
    let mut skipped = Skipped::default();
    let mut any = false;
    let mut first_complaint = None;
    for (log, path) in paths.iter().enumerate() {
        let mut noting = |at: Position, entry: Result<&T, &str>| {
            match entry {
                Ok(_) => any = true,
                Err(why) => _ = first_complaint.get_or_insert_with(|| format!("{}: {why}", at.describe(paths))),
            }
            visit(at, entry)
        };
        read_log(log, path, &mut skipped, &mut noting).with_context(|| name(path))?;
    }
    if !any {
        let hint = match first_complaint {
            Some(complaint) => complaint,
            None if skipped.cut_off_records > 0 => "each record must be whole, as JSON on one line".into(),
            None => T::ORIGIN.into(),
        };
        bail!("found no {} (skipped {}): {hint}", T::NOUN, skipped.describe());
    }
    Ok(skipped)
}

fn read_log<T: Entry>(
    log: usize,
    path: &Path,
    skipped: &mut Skipped,
    visit: &mut impl FnMut(Position, Result<&T, &str>) -> Result<()>,
) -> Result<()> {
    let mut input = source::open(path)?;
    let (mut text, mut found) = (Vec::new(), Vec::new());
    for line in 1.. {
        text.clear();
        let ended = match input.by_ref().take(LINE_LIMIT + 1).read_until(b'\n', &mut text) {
            Ok(length) => length == 0,
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => {
                skipped.cut_off_gzip_files += 1;
                true
            }
            Err(error) => return Err(error.into()),
        };
        if text.len() as u64 > LINE_LIMIT {
            bail!("line {line} is longer than the limit of {}", text::bytes(LINE_LIMIT));
        }
        line::scan(&text, &mut found);
        if found.is_empty() && !text.trim_ascii().is_empty() {
            skipped.other_lines += 1;
        }
        for entry in found.drain(..) {
            let at = Position { log, line, damaged_before: skipped.damaged() };
            match entry {
                Found::Record(record) => visit(at, Ok(&record))?,
                Found::CutOff => skipped.cut_off_records += 1,
                Found::Malformed(why) => {
                    skipped.malformed_records += 1;
                    visit(at, Err(&text::printable(&why)))?;
                }
                Found::Unreadable(why) => bail!("line {line} {why}"),
            }
        }
        if ended {
            break;
        }
    }
    Ok(())
}
