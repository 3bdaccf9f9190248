//! Whether the ledger could be written, found out without writing it. A log that `doctor` created as root, while an
//! image was built, would shut the application out.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{FileTypeExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

/// `setting` is the value of `TALLY_LOG`, as the collector understood it.
pub fn try_writing(setting: &str) -> io::Result<()> {
    if setting == "stderr" {
        return Ok(());
    }
    let path = PathBuf::from(setting.replace("%p", &std::process::id().to_string()));
    let found = match fs::metadata(&path) {
        Err(error) if error.kind() == ErrorKind::NotFound && !setting.ends_with('/') => return try_creating(&path),
        other => other?,
    };
    let is_at = |stream| fs::metadata(stream).is_ok_and(|own| (own.dev(), own.ino()) == (found.dev(), found.ino()));
    // Opening and closing a FIFO would end its reader's input.
    if is_at("/dev/stdout") || is_at("/dev/stderr") || found.file_type().is_fifo() {
        return Ok(());
    }
    let mut file = File::options().append(true).custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY).open(&path)?;
    // Even an empty write fails on a device such as /dev/full.
    file.write(&[]).map(drop)
}

fn try_creating(path: &Path) -> io::Result<()> {
    let directory = path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."));
    tempfile::tempfile_in(directory)?.write_all(b"\n")
}
