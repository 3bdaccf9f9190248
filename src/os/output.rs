//! Writing to a descriptor without disturbing the program: no signal, no endless wait, no change to `errno`.

use std::fmt::{self, Write};
use std::io;
use std::os::fd::RawFd;
use std::time::{Duration, Instant};
use std::{mem, ptr};

/// How long a reader may leave its pipe full before a line is dropped. Enough for one that was merely descheduled.
pub(crate) const PATIENCE: Duration = Duration::from_millis(250);

/// Puts `errno` back when dropped. A collection can run between a program's failed call and its look at `errno`.
pub struct SavedErrno(libc::c_int);

impl SavedErrno {
    pub fn save() -> Self {
        // SAFETY: libc gives each thread a valid `errno` location.
        Self(unsafe { *libc::__errno_location() })
    }
}

impl Drop for SavedErrno {
    fn drop(&mut self) {
        // SAFETY: libc gives each thread a valid `errno` location.
        unsafe { *libc::__errno_location() = self.0 };
    }
}

/// Blocks signals on this thread until dropped.
pub(crate) struct BlockedSignals(libc::sigset_t);

impl BlockedSignals {
    pub(crate) fn all() -> Self {
        let mut set = signal_set(&[]);
        // SAFETY: `set` is a valid signal set.
        unsafe { libc::sigfillset(&mut set) };
        Self::of(&set)
    }

    fn of(set: &libc::sigset_t) -> Self {
        let mut before = signal_set(&[]);
        // SAFETY: both are valid signal sets.
        unsafe { libc::pthread_sigmask(libc::SIG_BLOCK, set, &mut before) };
        Self(before)
    }
}

impl Drop for BlockedSignals {
    fn drop(&mut self) {
        // SAFETY: the set is the one that `pthread_sigmask` filled in.
        unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &self.0, ptr::null_mut()) };
    }
}

fn signal_set(signals: &[libc::c_int]) -> libc::sigset_t {
    // SAFETY: a `sigset_t` is plain integers, and `sigemptyset` initialises it before use.
    unsafe {
        let mut set = mem::zeroed();
        libc::sigemptyset(&mut set);
        for &signal in signals {
            libc::sigaddset(&mut set, signal);
        }
        set
    }
}

/// Waits until `fd` has room or has failed. A pipe with room takes `PIPE_BUF` bytes without blocking.
pub(crate) fn await_room(fd: RawFd, patience: Duration) -> io::Result<()> {
    let start = Instant::now();
    let mut entry = libc::pollfd { fd, events: libc::POLLOUT, revents: 0 };
    loop {
        let left = patience.saturating_sub(start.elapsed());
        // SAFETY: `entry` is one valid `pollfd`.
        match unsafe { libc::poll(&mut entry, 1, left.as_millis() as libc::c_int) } {
            0 => return Err(io::ErrorKind::WouldBlock.into()),
            -1 if io::Error::last_os_error().kind() == io::ErrorKind::Interrupted => {}
            _ => return Ok(()),
        }
    }
}

/// One `write`, which may be short. The signal that a closed pipe or a file size limit raises is swallowed.
pub(crate) fn write_once(fd: RawFd, bytes: &[u8]) -> io::Result<usize> {
    let _blocked = BlockedSignals::of(&signal_set(&[libc::SIGPIPE, libc::SIGXFSZ]));
    loop {
        // SAFETY: `bytes` is readable for its length.
        if let Ok(written) = usize::try_from(unsafe { libc::write(fd, bytes.as_ptr().cast(), bytes.len()) }) {
            return Ok(written);
        }
        let error = io::Error::last_os_error();
        let raised = match error.raw_os_error() {
            Some(libc::EINTR) => continue,
            Some(libc::EPIPE) => libc::SIGPIPE,
            Some(libc::EFBIG) => libc::SIGXFSZ,
            _ => return Err(error),
        };
        let at_once = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // SAFETY: the set and the timeout are valid, and the signal's details may be left out.
        unsafe { libc::sigtimedwait(&signal_set(&[raised]), ptr::null_mut(), &at_once) };
        return Err(error);
    }
}

/// Prints one line, starting `tally: `, on standard error. Allocates nothing.
pub fn warn(args: fmt::Arguments) {
    let _errno = SavedErrno::save();
    if await_room(libc::STDERR_FILENO, PATIENCE).is_ok() {
        // There is nowhere left to report a failure.
        let _ = write_once(libc::STDERR_FILENO, Line::of(args).finish());
    }
}

/// A message cut to fit, with its control characters escaped so that a user's text stays on one line.
struct Line {
    bytes: [u8; 1024],
    len: usize,
}

impl Line {
    fn of(args: fmt::Arguments) -> Self {
        let mut line = Self { bytes: [0; 1024], len: 0 };
        // An error only means that the line is full.
        let _ = write!(line, "tally: {args}");
        line
    }

    fn push(&mut self, c: char) -> fmt::Result {
        let end = self.len + c.len_utf8();
        if end >= self.bytes.len() {
            return Err(fmt::Error);
        }
        c.encode_utf8(&mut self.bytes[self.len..end]);
        self.len = end;
        Ok(())
    }

    fn finish(&mut self) -> &[u8] {
        self.bytes[self.len] = b'\n';
        &self.bytes[..=self.len]
    }
}

impl Write for Line {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        text.chars().try_for_each(|c| match c.is_control() {
            true => c.escape_default().try_for_each(|escaped| self.push(escaped)),
            false => self.push(c),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use std::os::fd::AsRawFd;

    #[test]
    fn control_characters_are_escaped() {
        assert_eq!(Line::of(format_args!("a\n{}", "\x1b[0m")).finish(), b"tally: a\\n\\u{1b}[0m\n");
    }

    #[test]
    fn a_closed_pipe_is_an_error_and_errno_is_restored() {
        let (reader, writer) = io::pipe().unwrap();
        drop(reader);
        let before = std::fs::metadata("/no/such/file").unwrap_err().raw_os_error();
        let saved = SavedErrno::save();
        assert_eq!(write_once(writer.as_raw_fd(), b"x").unwrap_err().kind(), io::ErrorKind::BrokenPipe);
        drop(saved);
        assert_eq!(io::Error::last_os_error().raw_os_error(), before);
    }

    proptest! {
        #[test]
        fn any_message_is_one_valid_line(text in "(?s).{0,1200}") {
            let mut line = Line::of(format_args!("{text}"));
            let line = std::str::from_utf8(line.finish()).unwrap();
            prop_assert_eq!(line.find(char::is_control), Some(line.len() - 1));
        }
    }
}
