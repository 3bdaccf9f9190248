//! The process's file descriptors.

/// It has no effect on the descriptor, and is among the cheapest of system calls.
pub fn is_open(number: u64) -> bool {
    // SAFETY: `F_GETFD` only reads a flag, and fails on a number that is not open.
    i32::try_from(number).is_ok_and(|number| unsafe { libc::fcntl(number, libc::F_GETFD) } >= 0)
}

/// The lowest number that the process may not open.
pub fn limit() -> u64 {
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: 0 };
    // SAFETY: `limit` is writable.
    unsafe { libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit) };
    limit.rlim_cur.min(i32::MAX as u64)
}
