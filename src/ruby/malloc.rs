//! The malloc hooks. They run on any thread, with or without the GVL, and during collections.
//!
//! A collection comes before the call to libc, never after it: the owner of a block that has just been resized still
//! holds the old pointer. Nor does one come before a resize, except under stress or when it has failed: C code often
//! raises a length first, which is safe under the default collector. Where a checkpoint cannot be had, the next
//! allocation of an object has it.
//!
//! Sizes are libc's own, since callers often do not know what they are freeing.

use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::atomic::Ordering::Relaxed;

use super::{Space, profile, vm};
use crate::host::Host;
use crate::stats::cycle::Cause;

fn can_collect(space: &Space) -> bool {
    // SAFETY: any thread may ask this.
    space.is_running() && unsafe { vm::ruby_thread_has_gvl_p() } != 0 && !space.host().collections_forbidden()
}

#[cold]
#[inline(never)]
fn checkpoint(space: &Space, size: usize, may_collect: bool) {
    if may_collect && can_collect(space) {
        space.at_checkpoint(|collector, at| collector.malloc_checkpoint(at, size));
    } else {
        space.host().interrupt_allocation(true);
    }
}

#[cold]
#[inline(never)]
fn make_room(space: &Space) -> bool {
    let can = can_collect(space);
    if can {
        space.at_checkpoint(|collector, at| collector.collect_in_need(at, Cause::Malloc));
    }
    can
}

#[inline(always)]
fn obtain(
    space: &Space,
    size: usize,
    may_collect: bool,
    old: *mut c_void,
    call: impl Fn() -> *mut c_void,
) -> *mut c_void {
    match space.account().needs_detour(size) {
        true => obtain_by_detour(space, size, may_collect, old, call),
        false => obtain_directly(space, may_collect, call),
    }
}

#[cold]
#[inline(never)]
fn obtain_by_detour(
    space: &Space,
    size: usize,
    may_collect: bool,
    old: *mut c_void,
    call: impl Fn() -> *mut c_void,
) -> *mut c_void {
    let account = space.account();
    if account.needs_checkpoint(size) {
        checkpoint(space, size, may_collect && (old.is_null() || account.stressed.load(Relaxed)));
    }
    let obtain = || obtain_directly(space, may_collect, call);
    match &space.profile {
        Some(profile) => profile::note_malloc(space, profile, old, size, may_collect, obtain),
        None => obtain(),
    }
}

#[inline(always)]
fn obtain_directly(space: &Space, may_collect: bool, call: impl Fn() -> *mut c_void) -> *mut c_void {
    let mut block = call();
    if block.is_null() && may_collect && make_room(space) {
        block = call();
    }
    // SAFETY: the block is null or has just come from malloc.
    space.account().add(unsafe { libc::malloc_usable_size(block) });
    block
}

#[inline(always)]
pub fn allocate(space: &Space, size: usize, may_collect: bool) -> *mut c_void {
    // SAFETY: malloc has no preconditions.
    obtain(space, size, may_collect, null_mut(), move || unsafe { libc::malloc(size.max(1)) })
}

#[inline(always)]
pub fn allocate_zeroed(space: &Space, size: usize, may_collect: bool) -> *mut c_void {
    // SAFETY: calloc has no preconditions.
    obtain(space, size, may_collect, null_mut(), move || unsafe { libc::calloc(1, size.max(1)) })
}

/// # Safety
/// `old` is null, or a live block from malloc.
#[inline(always)]
pub unsafe fn resize(space: &Space, old: *mut c_void, size: usize, may_collect: bool) -> *mut c_void {
    // SAFETY: as the caller promises; a realloc that fails leaves `old` as it was.
    unsafe {
        let old_size = libc::malloc_usable_size(old);
        let block = obtain(space, size, may_collect, old, move || libc::realloc(old, size.max(1)));
        if !block.is_null() {
            space.account().remove(old_size);
        }
        block
    }
}

/// # Safety
/// `block` is null, or a live block from malloc.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rb_gc_impl_free(space: *const Space, block: *mut c_void, _size: usize) {
    // SAFETY: the space is null only once the VM has been torn down, and the caller vouches for the block.
    unsafe {
        if let Some(space) = space.as_ref() {
            let bytes = libc::malloc_usable_size(block);
            space.account().remove(bytes);
            if let Some(profile) = &space.profile {
                profile.watched.forget(block as usize);
            }
            if space.collector.memory.dead_buffers.take(block, bytes) {
                return;
            }
        }
        libc::free(block);
    }
}

/// The caller may not be ready for a collection, so the next allocation has the checkpoint.
#[unsafe(no_mangle)]
extern "C" fn rb_gc_impl_adjust_memory_usage(space: &Space, change: isize) {
    match change {
        0.. => space.account().add(change.unsigned_abs()),
        _ => space.account().remove(change.unsigned_abs()),
    }
    if space.account().needs_checkpoint(0) {
        checkpoint(space, 0, false);
    }
}
