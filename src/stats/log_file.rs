//! Appending whole lines to a file that others may rotate, fill, stop reading or close behind our back.

use crate::config::LogTarget;
use crate::os::output::{self, PATIENCE, SavedErrno};
use std::ffi::OsString;
use std::fs::{self, File, Metadata};
use std::io::{self, Cursor, Write};
use std::mem::ManuallyDrop;
use std::os::fd::{AsRawFd, FromRawFd, RawFd};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

pub(super) struct LogFile {
    /// `None` is standard error.
    path: Option<PathBuf>,
    open: Option<Descriptor>,
    /// Part of a line went out, so the next must start with a newline.
    torn: bool,
    /// The last line was lost, so the next does not wait for a reader.
    failing: bool,
    warned: bool,
}

impl LogFile {
    /// Opens nothing until the first line.
    pub(super) fn new(target: &LogTarget, directory: &Path) -> Self {
        let path = match target {
            LogTarget::Stderr => None,
            LogTarget::File(pattern) => Some(directory.join(with_pid(pattern.as_bytes()))),
        };
        Self { path, open: None, torn: false, failing: false, warned: false }
    }

    /// Takes over a parent process's descriptor for the same path, which a worker that has dropped its privileges
    /// could not open again.
    pub(super) fn inherit(&mut self, parents: &mut Self) {
        if self.path == parents.path {
            (self.open, self.warned) = (parents.open.take(), parents.warned);
        }
    }

    /// Writes one line, or drops it. The first loss is reported, and every later line is tried again.
    pub(super) fn append(&mut self, fill: impl FnOnce(&mut Cursor<&mut [u8]>) -> io::Result<()>) {
        let result = self.try_append(fill);
        self.failing = result.is_err();
        if let (Err(error), false) = (result, self.warned) {
            self.warned = true;
            let name = self.path.as_deref().unwrap_or(Path::new("stderr")).display();
            let reason: &dyn std::fmt::Display = match error.kind() {
                io::ErrorKind::WouldBlock => &"its reader is not keeping up",
                io::ErrorKind::WriteZero => &"there is no room for a whole line",
                _ => &error,
            };
            output::warn(format_args!("cannot write TALLY_LOG to {name}: {reason}; lines are dropped until it works"));
        }
    }

    fn try_append(&mut self, fill: impl FnOnce(&mut Cursor<&mut [u8]>) -> io::Result<()>) -> io::Result<()> {
        let (fd, may_block) = match &self.path {
            None => (libc::STDERR_FILENO, true),
            Some(path) => {
                let current = self.open.take().filter(|open| open.is_ours() && open.is_at(path));
                if let Some(stream) = current.is_none().then(|| standard_stream_at(path)).flatten() {
                    (stream, true)
                } else {
                    let open = self.open.insert(current.map_or_else(|| Descriptor::open(path), Ok)?);
                    (open.file.as_raw_fd(), !open.regular)
                }
            }
        };
        let mut buffer = [0; libc::PIPE_BUF];
        let mut line = Cursor::new(&mut buffer[..]);
        if self.torn {
            line.write_all(b"\n")?;
        }
        fill(&mut line)?;
        line.write_all(b"\n")?;
        let len = line.position() as usize;

        if may_block {
            output::await_room(fd, if self.failing { Duration::ZERO } else { PATIENCE })?;
        }
        let written = output::write_once(fd, &buffer[..len])?;
        self.torn = buffer[..written].last().map_or(self.torn, |&last| last != b'\n');
        if written < len { Err(io::ErrorKind::WriteZero.into()) } else { Ok(()) }
    }
}

/// Standard output or error, if `path` leads to the same file. Opening that again would fail for a socket, and for a
/// regular file would leave the program's own position behind, from where it would overwrite our lines.
fn standard_stream_at(path: &Path) -> Option<RawFd> {
    let wanted = inode(&fs::metadata(path).ok()?);
    [libc::STDOUT_FILENO, libc::STDERR_FILENO].into_iter().find(|&fd| {
        // SAFETY: it is only examined, which fails harmlessly if it is closed, and it is never dropped.
        let stream = ManuallyDrop::new(unsafe { File::from_raw_fd(fd) });
        stream.metadata().is_ok_and(|now| inode(&now) == wanted)
            && status_flags(&stream) & libc::O_ACCMODE != libc::O_RDONLY
    })
}

fn with_pid(mut pattern: &[u8]) -> OsString {
    let mut path = Vec::new();
    while let Some(at) = pattern.windows(2).position(|pair| pair == b"%p") {
        path.extend(&pattern[..at]);
        path.extend(std::process::id().to_string().bytes());
        pattern = &pattern[at + 2..];
    }
    path.extend(pattern);
    OsString::from_vec(path)
}

/// A program that daemonises closes every descriptor and reuses the numbers, so ours is checked before each use.
struct Descriptor {
    file: ManuallyDrop<File>,
    inode: (u64, u64),
    flags: libc::c_int,
    regular: bool,
}

impl Descriptor {
    fn open(path: &Path) -> io::Result<Self> {
        // Without O_NONBLOCK, opening a FIFO waits for a reader.
        let file =
            File::options().append(true).create(true).custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY).open(path)?;
        let (metadata, flags) = (file.metadata()?, status_flags(&file));
        Ok(Self { file: ManuallyDrop::new(file), inode: inode(&metadata), flags, regular: metadata.is_file() })
    }

    /// The flags tell ours from the program's own opening of the same file.
    fn is_ours(&self) -> bool {
        status_flags(&self.file) == self.flags && self.file.metadata().is_ok_and(|now| inode(&now) == self.inode)
    }

    /// A process that has dropped its privileges may be unable to look, and keeps what it has.
    fn is_at(&self, path: &Path) -> bool {
        fs::metadata(path).map_or_else(|error| error.kind() != io::ErrorKind::NotFound, |now| inode(&now) == self.inode)
    }
}

impl Drop for Descriptor {
    fn drop(&mut self) {
        let _errno = SavedErrno::save();
        if self.is_ours() {
            // SAFETY: `file` is not used again.
            unsafe { ManuallyDrop::drop(&mut self.file) };
        }
    }
}

fn inode(metadata: &Metadata) -> (u64, u64) {
    (metadata.dev(), metadata.ino())
}

fn status_flags(file: &File) -> libc::c_int {
    // SAFETY: F_GETFL takes no argument, and only fails on a closed descriptor.
    unsafe { libc::fcntl(file.as_raw_fd(), libc::F_GETFL) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::ffi::CString;
    use std::io::Read;

    fn log_in(dir: &Path, name: &str) -> LogFile {
        LogFile::new(&LogTarget::File(name.into()), dir)
    }

    fn say(log: &mut LogFile, text: &str) {
        log.append(|line| line.write_all(text.as_bytes()));
    }

    #[test]
    fn a_rotated_path_is_reopened() {
        let dir = tempfile::tempdir().unwrap();
        let (path, old) = (dir.path().join("log"), dir.path().join("log.1"));
        let mut log = log_in(dir.path(), "log");
        say(&mut log, "a");
        fs::rename(&path, &old).unwrap();
        say(&mut log, "b");
        assert_eq!([old, path].map(|path| fs::read_to_string(path).unwrap()), ["a\n", "b\n"]);
    }

    #[test]
    fn a_reused_descriptor_is_neither_written_nor_closed() {
        for name in ["theirs", "log"] {
            let dir = tempfile::tempdir().unwrap();
            let mut log = log_in(dir.path(), "log");
            say(&mut log, "a");
            let theirs = File::options().write(true).create(true).truncate(false).open(dir.path().join(name)).unwrap();
            let fd = log.open.as_ref().unwrap().file.as_raw_fd();
            // SAFETY: both descriptors are this test's.
            assert_eq!(unsafe { libc::dup2(theirs.as_raw_fd(), fd) }, fd);
            say(&mut log, "b");
            assert_ne!(log.open.as_ref().unwrap().file.as_raw_fd(), fd);
            drop(log);
            assert_eq!(fs::read_to_string(dir.path().join("log")).unwrap(), "a\nb\n");
            // SAFETY: the descriptor is this test's.
            assert_eq!(unsafe { libc::close(fd) }, 0);
        }
    }

    #[test]
    fn a_child_inherits_the_descriptor_only_for_the_same_path() {
        let dir = tempfile::tempdir().unwrap();
        let [mut parent, mut other, mut same] = ["log", "other", "log"].map(|name| log_in(dir.path(), name));
        say(&mut parent, "a");
        other.inherit(&mut parent);
        same.inherit(&mut parent);
        assert_eq!([parent, other, same].map(|log| log.open.is_some()), [false, false, true]);
    }

    #[test]
    fn logging_resumes_once_the_path_is_writable() {
        let dir = tempfile::tempdir().unwrap();
        let mut log = log_in(dir.path(), "later/log");
        say(&mut log, "lost");
        assert!(log.warned);
        fs::create_dir(dir.path().join("later")).unwrap();
        say(&mut log, "kept");
        assert_eq!(fs::read_to_string(dir.path().join("later/log")).unwrap(), "kept\n");
    }

    #[test]
    fn a_fifo_that_is_unopened_unread_or_closed_only_loses_whole_lines() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("fifo");
        let name = CString::new(path.as_os_str().as_bytes()).unwrap();
        // SAFETY: `name` is a C string.
        assert_eq!(unsafe { libc::mkfifo(name.as_ptr(), 0o600) }, 0);
        let (mut log, line) = (log_in(dir.path(), "fifo"), "x".repeat(2999));
        say(&mut log, &line);
        assert!(log.failing);

        let mut reader = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(&path).unwrap();
        (0..1000).for_each(|_| say(&mut log, &line));
        assert!(log.failing);
        let mut received = Vec::new();
        assert_eq!(reader.read_to_end(&mut received).unwrap_err().kind(), io::ErrorKind::WouldBlock);
        assert!(!received.is_empty() && received.len() % 3000 == 0);
        say(&mut log, &line);
        assert!(!log.failing);

        drop(reader);
        say(&mut log, &line);
        assert!(log.failing);
    }
}
