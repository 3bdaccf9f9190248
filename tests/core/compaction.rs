//! What a compaction moves, what it leaves, and what it gives back.

use tally::compact::Compaction;
use tally::policy::Dice;
use tally::units::BLOCK_BYTES;

use crate::mock::{Cleanup, Hold, Spec, World};

#[test]
fn a_heap_that_is_nine_tenths_free_shrinks_to_fit() {
    let (world, mut dice) = (World::new(), Dice::new(1));
    (0..40_000).for_each(|_| world.grow_list(usize::from(dice.roll(10) > 0), 1, 168));
    world.tenure();
    world.graph().lists[1].take();
    let survivors = world.list_len(0);
    world.compact(Compaction::Sparse);
    assert_eq!(world.list_len(0), survivors);
    assert_eq!(world.stat().heap_allocated_pages as usize, survivors.div_ceil(BLOCK_BYTES / 168));
    let moves = world.host().moves.get();
    world.compact(Compaction::Sparse);
    assert_eq!(world.host().moves.get(), moves, "a dense heap is left alone");
    world.finish();
}

#[test]
fn everything_moves_but_what_is_pinned() {
    let world = World::new();
    let (inline, stack) = (world.rooted(0, Spec::RECORD), world.rooted(1, Spec::UNPROTECTED));
    let pinned = [(); 6].map(|()| world.make(Spec::RECORD));
    world.root(2, pinned[0], Hold::Pinned);
    world.root(3, pinned[1], Hold::Ambiguous);
    world.store_as(inline, 0, pinned[2], Hold::Pinned);
    world.store_as(stack, 0, pinned[3], Hold::Ambiguous);
    world.anchor(pinned[4]);
    world.graph().stale_words.replace(vec![world.obj(pinned[5]).address()]);
    let immovable = world.rooted(4, Spec { movable: false, ..Spec::RECORD });
    world.store_as(stack, 1, inline, Hold::Weak);

    let places = || (pinned.map(|id| world.obj(id)), world.obj(immovable));
    let before = places();
    world.compact(Compaction::Everything);
    assert_eq!((places(), world.host().moves.get(), world.field(stack, 1)), (before, 2, Some(inline)));

    world.root(2, pinned[0], Hold::Strong);
    world.compact(Compaction::Everything);
    assert_ne!(world.obj(pinned[0]), before.0[0], "a pin lasts for one compaction");
    world.finish();
}

#[test]
fn objects_move_to_the_class_that_suits_them() {
    let world = World::new();
    let shrunk = world.rooted(0, Spec { room: 1000, ..Spec::RECORD });
    let grown = world.rooted(1, Spec::RECORD);
    let fixed = world.rooted(2, Spec { room: 1000, resizable: false, ..Spec::RECORD });
    let outsize = world.rooted(3, Spec::RECORD);
    world.node(grown).best_size.set(100);
    world.node(outsize).best_size.set(10_000);
    world.compact(Compaction::Sparse);
    assert_eq!([shrunk, grown, fixed, outsize].map(|id| world.gc.heap.slot_size(world.obj(id))), [40, 168, 1000, 40]);
    world.finish();
}

#[test]
fn a_moved_unprotected_object_is_still_scanned_by_minors() {
    let world = World::new();
    let shady = world.rooted(0, Spec::UNPROTECTED);
    world.compact(Compaction::Everything);
    let child = world.child(shady, 0, Spec::RECORD);
    world.minor();
    assert!(world.host().moves.get() == 1 && world.is_live(child));
    world.finish();
}

#[test]
fn a_walked_page_and_a_zombie_stay_where_they_are() {
    let world = World::new();
    let walked = world.rooted(0, Spec::RECORD);
    world.make(Spec { cleanup: Cleanup::Deferred, ..Spec::sized(168) });
    world.rooted(1, Spec::sized(168));
    let page = world.gc.enter_page(&world.at, 0, world.gc.begin_walk(&world.at).unwrap()).unwrap();
    world.compact(Compaction::Everything);
    assert_eq!((world.host().read_page(page).0, world.host().moves.get()), (vec![walked], 1));
    world.gc.leave_page(&world.at, page);
    world.finish();
}

#[test]
fn warming_up_leaves_everything_old_and_no_page_empty() {
    let world = World::new();
    world.grow_list(0, 1000, 40);
    world.litter(1000, 1000);
    world.gc.warm_up(&world.at);
    let stat = world.stat();
    assert_eq!((stat.old_objects, stat.heap_allocated_pages, stat.malloc_trims), (1000, 1, 1));
}
