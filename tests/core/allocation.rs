//! Which slots are handed out, and when.

use std::collections::BTreeSet;

use tally::collector::Stress;
use tally::units::BLOCK_BYTES;

use crate::mock::{Cleanup, SLOT_SIZES, Spec, State, World};

#[test]
fn every_hole_in_a_block_is_filled_before_the_heap_grows() {
    for size in SLOT_SIZES.map(usize::from) {
        for stride in [2, 3, 64, 100] {
            let (world, slots) = (World::new(), BLOCK_BYTES / size);
            (0..slots).for_each(|slot| assert!(world.try_link(size, (slot % stride == 1).then_some(0))));
            world.minor();
            let kept = world.list_len(0);
            world.grow_list(0, slots - kept, size);
            assert_eq!((world.list_len(0), world.stat().heap_allocated_pages), (slots, 1));
            world.litter(1, size);
            assert_eq!(world.stat().heap_allocated_pages, 2);
            world.finish();
        }
    }
}

#[test]
fn an_empty_block_serves_another_class() {
    let world = World::new();
    for size in [32, 1000, 40, 8192, 168] {
        (0..BLOCK_BYTES / size).for_each(|_| _ = world.make(Spec::sized(size)));
        world.minor();
        world.check();
    }
    assert_eq!(world.stat().total_allocated_pages, 1);
}

/// Three blocks of eight slots, with two, six and one of them left in use.
fn sparse_and_dense() -> (World, [usize; 3]) {
    let world = World::new();
    let blocks = [2, 6, 1].map(|kept| {
        world.grow_list(0, kept, 8192);
        world.litter(8 - kept, 8192);
        world.graph().lists[0].get().unwrap().block().number()
    });
    world.tenure();
    (world, blocks)
}

fn next_block(world: &World) -> usize {
    world.obj(world.make(Spec::sized(8192))).block().number()
}

#[test]
fn dense_blocks_fill_first() {
    let (world, [_, dense, _]) = sparse_and_dense();
    assert_eq!(next_block(&world), dense);
}

#[test]
fn a_forked_child_keeps_out_of_nearly_full_blocks() {
    let (world, [sparse, _, sparsest]) = sparse_and_dense();
    world.fork();
    assert_eq!((0..13).map(|_| next_block(&world)).collect::<BTreeSet<_>>(), [sparse, sparsest].into());
    world.finish();
}

#[test]
fn an_allocation_that_a_fork_left_half_done_is_swept_without_the_host() {
    let world = World::new();
    world.configure(|settings| settings.safe = true);
    world.start_mutator();
    let half_done = world.try_slot(40).unwrap();
    world.graph().stale_words.replace(vec![half_done.address()]);
    world.switch_mutator();
    world.fork();
    world.minor();
    assert_eq!((world.host().frees.get(), world.stat().used_bytes, world.gc.counts(&world.at, None).minor), (0, 0, 1));
}

#[test]
fn a_zombie_keeps_its_slot_until_it_is_buried() {
    let world = World::new();
    let zombie = world.make(Spec { cleanup: Cleanup::Deferred, ..Spec::sized(8192) });
    world.full();
    assert_eq!(world.node(zombie).state.get(), State::Zombie);
    world.grow_list(0, 15, 8192);
    world.full();
    world.check_walk();
    world.run_finalizers();
    assert_eq!(world.obj(world.make(Spec::sized(8192))), world.obj(zombie));
    world.finish();
}

#[test]
fn a_walk_never_meets_garbage_even_if_it_collects() {
    let world = World::new();
    let (kept, dropped) = (world.rooted(0, Spec::RECORD), world.rooted(1, Spec::RECORD));
    world.make(Spec::RECORD);
    world.request(false, true, false);
    let page = world.gc.enter_page(&world.at, 0, world.gc.begin_walk(&world.at).unwrap()).unwrap();
    assert_eq!(world.host().read_page(page).0, [kept, dropped]);
    world.unroot(1);
    world.request(false, true, false);
    assert_eq!(world.host().read_page(page).0, [kept]);
    world.unroot(0);
    world.full();
    world.make(Spec::sized(168));
    assert_eq!(world.host().read_page(page), (vec![], 0), "the page has kept its class");
    world.gc.leave_page(&world.at, page);
    assert_eq!(world.stat().heap_empty_pages, 1);
    world.finish();
}

#[test]
fn nothing_is_collected_while_that_is_forbidden() {
    let world = World::new();
    world.litter(2000, 8192);
    world.malloc(1 << 30, || Some(world.make(Spec::RECORD)));
    world.malloc(1, || None);
    assert!(!world.gc.idle(&world.at, 1 << 30));
    assert_eq!(world.minors() + world.majors(), 0);
}

#[test]
fn stress_collects_at_every_allocation_and_every_malloc() {
    for (minors_only, full_after_malloc, counts) in
        [(false, false, (0, 7)), (true, false, (7, 0)), (true, true, (5, 2))]
    {
        let world = World::new().automatic();
        let owner = world.rooted(0, Spec::RECORD);
        world.gc.set_stress(&world.at, Some(Stress { minors_only, full_after_malloc, lazy_sweep: false }));
        world.litter(5, 40);
        (0..2).for_each(|_| world.malloc(1, || Some(owner)));
        assert_eq!((world.minors(), world.majors()), counts);
    }
}

#[test]
fn torture_poisons_a_freed_slot_and_holds_it_back_for_a_cycle() {
    let world = World::new();
    world.configure(|settings| settings.torture.poison = true);
    let freed = world.make(Spec::RECORD);
    world.minor();
    // SAFETY: the slot is mapped, and 40 bytes long.
    let body = unsafe { std::slice::from_raw_parts((world.obj(freed).address() + 8) as *const u8, 32) };
    assert!(body[0] != 0 && body.iter().all(|&byte| byte == body[0]));
    assert_ne!(world.obj(world.make(Spec::RECORD)).block(), world.obj(freed).block());
    world.minor();
    assert_eq!(world.obj(world.make(Spec::RECORD)), world.obj(freed));
}

#[test]
fn no_two_bitmaps_are_a_large_power_of_two_apart() {
    let world = World::new();
    let heap = &world.gc.heap;
    let bitmaps = [heap.occupied, heap.zombie, heap.old, heap.seen, heap.aged, heap.marked, heap.unprotected];
    let offsets: BTreeSet<_> = bitmaps.iter().map(|bitmap| bitmap.origin() as usize % (16 << 20)).collect();
    assert_eq!(offsets.len(), bitmaps.len());
}
