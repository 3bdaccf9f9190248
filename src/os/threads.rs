//! The process's threads.

use std::os::unix::fs::MetadataExt;

use super::output::SavedErrno;

/// `None` without procfs. Like any directory, `task` has two links more than it has subdirectories.
pub fn count() -> Option<u64> {
    let _errno = SavedErrno::save();
    std::fs::metadata("/proc/self/task").ok()?.nlink().checked_sub(2)
}
