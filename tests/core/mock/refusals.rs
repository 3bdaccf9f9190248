//! Stands between this binary and the system, so that a test can have its own thread's requests for memory refused.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::ffi::{c_int, c_long, c_void};
use std::ops::Range;

#[derive(Clone, Copy, Debug)]
pub enum Call {
    Mmap,
    Madvise,
    Malloc,
}

thread_local! {
    /// For each kind of call: how many have been made, and the numbers of those to refuse.
    static PLANS: [Cell<(usize, usize, usize)>; 3] = const { [const { Cell::new((0, 0, 0)) }; 3] };
}

/// Runs `work`, refusing the calls whose numbers are in `refused`. Returns how many calls it made.
pub fn refusing(call: Call, refused: Range<usize>, work: impl FnOnce()) -> usize {
    PLANS.with(|plans| plans[call as usize].set((0, refused.start, refused.end)));
    work();
    PLANS.with(|plans| plans[call as usize].take().0)
}

/// A panic is let through, so that it can be reported.
fn is_refused(call: Call) -> bool {
    PLANS.with(|plans| {
        let (made, from, to) = plans[call as usize].get();
        plans[call as usize].set((made + 1, from, to));
        (from..to).contains(&made) && !std::thread::panicking()
    })
}

fn system_call(call: Call, make: impl FnOnce() -> c_long) -> c_long {
    if !is_refused(call) {
        return make();
    }
    // SAFETY: each thread has an errno.
    unsafe { *libc::__errno_location() = libc::ENOMEM };
    -1
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mmap(at: *mut c_void, len: usize, prot: c_int, flags: c_int, fd: c_int, from: i64) -> *mut c_void {
    let [prot, flags, fd] = [prot, flags, fd].map(c_long::from);
    // SAFETY: this is the call that the caller asked for.
    system_call(Call::Mmap, || unsafe { libc::syscall(libc::SYS_mmap, at, len, prot, flags, fd, from) }) as _
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mmap64(at: *mut c_void, len: usize, prot: c_int, how: c_int, fd: c_int, from: i64) -> *mut c_void {
    // SAFETY: on a 64-bit system the two are one call.
    unsafe { mmap(at, len, prot, how, fd, from) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn madvise(at: *mut c_void, len: usize, advice: c_int) -> c_int {
    // SAFETY: this is the call that the caller asked for.
    system_call(Call::Madvise, || unsafe { libc::syscall(libc::SYS_madvise, at, len, c_long::from(advice)) }) as _
}

struct Refusing;

#[global_allocator]
static ALLOCATOR: Refusing = Refusing;

// SAFETY: it is the system's allocator, but for failing more often.
unsafe impl GlobalAlloc for Refusing {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise is passed on.
        if is_refused(Call::Malloc) { std::ptr::null_mut() } else { unsafe { System.alloc(layout) } }
    }

    unsafe fn dealloc(&self, at: *mut u8, layout: Layout) {
        // SAFETY: as above.
        unsafe { System.dealloc(at, layout) }
    }
}
