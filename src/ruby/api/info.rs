//! `GC::Tally.info`.

use crate::config;
use crate::host::Host;
use crate::ruby::Space;
use crate::ruby::layout::Trust;
use std::ffi::c_char;
use std::ptr;

/// Which objects are read directly, as a static C string.
#[unsafe(no_mangle)]
pub extern "C" fn tally_inline_scanning(space: &Space) -> *const c_char {
    let word = match space.locked(|_, _| space.host().layouts.in_force()) {
        Trust::Nothing => c"none",
        Trust::Proved => c"partial",
        Trust::Verified => c"all",
    };
    word.as_ptr()
}

/// Whether each Ractor has a heap of its own.
#[unsafe(no_mangle)]
pub extern "C" fn tally_has_local_heaps(space: &Space) -> bool {
    space.host().has_local_heap()
}

/// The static name of a variable that the collector reads, with its length in `len`; or null after the last.
#[unsafe(no_mangle)]
pub extern "C" fn tally_variable_name(index: usize, len: &mut usize) -> *const c_char {
    config::variable_names().nth(index).map_or(ptr::null(), |name| {
        *len = name.len();
        name.as_ptr().cast()
    })
}
