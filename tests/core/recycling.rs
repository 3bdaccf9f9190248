//! The lists of recycled buffers, on this process's own malloc.

use std::ffi::c_void;

use tally::alloc::{MOST_BUFFERS, Recycler};

const AMPLE: u64 = 1 << 30;

fn usable(buffer: *mut c_void) -> usize {
    // SAFETY: every buffer here is a live block from malloc.
    unsafe { libc::malloc_usable_size(buffer) }
}

fn obtain(recycler: &Recycler, bytes: usize) -> *mut c_void {
    recycler.take(bytes).map(|buffer| buffer.as_ptr()).unwrap_or_else(|| {
        // SAFETY: malloc has no preconditions.
        let buffer = unsafe { libc::malloc(bytes) };
        recycler.learn(bytes, usable(buffer));
        buffer
    })
}

fn release(recycler: &Recycler, buffer: *mut c_void) {
    // SAFETY: it came from `obtain`, and is given up.
    unsafe {
        if !recycler.keep(buffer, usable(buffer)) {
            libc::free(buffer);
        }
    }
}

/// Allocates `count` buffers, ends the nursery, and sweeps them. Returns the bytes that were recycled.
fn nursery(recycler: &Recycler, count: usize, bytes: usize, room: u64) -> u64 {
    let before = recycler.taken();
    let buffers: Vec<_> = (0..count).map(|_| obtain(recycler, bytes)).collect();
    assert!(buffers.iter().all(|&buffer| usable(buffer) >= bytes));
    recycler.review(room);
    buffers.into_iter().for_each(|buffer| release(recycler, buffer));
    recycler.taken() - before
}

fn steady(count: usize, bytes: usize, room: u64) -> Recycler {
    let recycler = Recycler::default();
    (0..3).for_each(|_| _ = nursery(&recycler, count, bytes, room));
    recycler
}

#[test]
fn steady_demand_is_met_from_the_lists() {
    assert!(nursery(&steady(1000, 100, AMPLE), 1000, 100, AMPLE) >= 900 * 100);
}

#[test]
fn every_size_gets_a_buffer_that_holds_it() {
    let recycler = steady(1, 1, AMPLE);
    for bytes in (1..4200).chain((1..4200).rev()) {
        nursery(&recycler, 3, bytes, AMPLE);
    }
    assert!(recycler.taken() > 4200 * 2000);
}

#[test]
fn a_size_that_is_no_longer_asked_for_is_freed_after_one_nursery() {
    let recycler = steady(1000, 100, AMPLE);
    assert!(recycler.held() >= 900 * 100);
    recycler.review(AMPLE);
    assert_eq!(recycler.held(), 0);
}

#[test]
fn the_lists_keep_within_their_room_and_their_count() {
    assert!((30_000..=50_000).contains(&steady(1000, 1000, 50_000).held()));
    let held = steady(100_000, 24, AMPLE).held();
    assert!((MOST_BUFFERS * 16..=MOST_BUFFERS * 40).contains(&held), "{held}");
}

#[test]
fn with_no_room_all_is_freed_and_nothing_is_kept() {
    let recycler = steady(1000, 100, AMPLE);
    recycler.drain();
    assert_eq!((nursery(&recycler, 1000, 100, 0), recycler.held(), recycler.is_active()), (0, 0, false));
}

#[test]
fn no_two_threads_get_the_same_buffer_and_no_byte_is_miscounted() {
    let recycler = &steady(1000, 100, AMPLE);
    let before = recycler.taken();
    std::thread::scope(|scope| {
        for stamp in 0..3u64 {
            scope.spawn(move || {
                for round in 1..100_000 {
                    let buffers = [(); 4].map(|()| obtain(recycler, 100).cast::<u64>());
                    // SAFETY: each holds a word, and is this thread's until it is released.
                    unsafe {
                        buffers.iter().for_each(|buffer| buffer.write_volatile(stamp));
                        assert!(buffers.iter().all(|buffer| buffer.read_volatile() == stamp));
                    }
                    buffers.into_iter().for_each(|buffer| release(recycler, buffer.cast()));
                    if round % 1000 == 0 {
                        recycler.review(AMPLE);
                    }
                }
            });
        }
    });
    recycler.drain();
    assert!(recycler.taken() > before);
    assert_eq!(recycler.held(), 0);
}
