//! Stands between this binary and the system, so that a test can read what its own thread writes to standard error.

use std::cell::Cell;
use std::ffi::{c_int, c_long, c_void};

thread_local! {
    static HEARD: Cell<Option<&'static mut Vec<u8>>> = const { Cell::new(None) };
}

/// Runs `work`, and returns what it warned of.
pub fn warnings(work: impl FnOnce()) -> String {
    HEARD.set(Some(Box::leak(Box::default())));
    work();
    String::from_utf8_lossy(HEARD.take().expect("this thread is listening")).into_owned()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn write(fd: c_int, bytes: *const c_void, len: usize) -> isize {
    if fd == libc::STDERR_FILENO
        && !std::thread::panicking()
        && let Some(heard) = HEARD.take()
    {
        // SAFETY: the caller promises that many bytes.
        heard.extend(unsafe { std::slice::from_raw_parts(bytes.cast::<u8>(), len) });
        HEARD.set(Some(heard));
        return len as isize;
    }
    // SAFETY: this is the call that the caller asked for.
    unsafe { libc::syscall(libc::SYS_write, c_long::from(fd), bytes, len) as isize }
}
