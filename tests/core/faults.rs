//! Runs out of blocks, of mark stack and of the system's goodwill. Each ends in correct work or a clean refusal.

use std::ops::Range;

use tally::compact::Compaction;

use crate::mock::refusals::{Call, refusing};
use crate::mock::{Spec, UNRESERVED, World};

fn fill(world: &World, list: usize, size: usize) -> usize {
    (0..).take_while(|_| world.try_link(size, Some(list))).count()
}

#[test]
fn a_full_heap_refuses_has_room_for_the_exception_and_recovers() {
    let world = World::with_blocks(Some(24)).unwrap().automatic();
    let links = fill(&world, 0, 1000);
    assert!(world.majors() > 0 && world.stat().heap_allocated_pages >= 12);
    world.rooted(0, Spec::RECORD);
    let more = fill(&world, 0, 1000);
    assert_eq!((world.list_len(0), world.stat().heap_allocated_pages), (links + more, 24));
    world.check();

    world.graph().lists[0].take();
    assert_eq!(fill(&world, 1, 8192), 15 * 8);
    assert_eq!(fill(&world, 1, 8192), 8 * 8, "the second exception has room too");
    world.finish();
}

#[test]
fn a_heap_smaller_than_the_nursery_serves_any_amount_of_garbage() {
    let world = World::with_blocks(Some(12)).unwrap().automatic();
    world.grow_list(0, 100, 1000);
    world.litter(5000, 8192);
    assert_eq!(world.list_len(0), 100);
    world.finish();
}

#[test]
fn running_out_in_mid_major_finishes_it() {
    let world = World::with_blocks(Some(20)).unwrap().automatic();
    world.grow_list(0, 1000, 40);
    world.tenure();
    world.start_major();
    world.litter(100, 8192);
    let forced =
        world.gc.class_stat(&world.at, world.gc.heap.class_for(8192).unwrap()).force_incremental_marking_finish_count;
    assert_eq!((forced, world.list_len(0)), (1, 1000));
    world.finish();
}

#[test]
fn a_compaction_with_nowhere_to_go_moves_what_it_can() {
    let world = World::with_blocks(Some(16)).unwrap().automatic();
    world.grow_list(1, 8, 8192);
    let links = fill(&world, 0, 1000) + fill(&world, 0, 1000);
    world.graph().lists[1].take();
    world.compact(Compaction::Everything);
    assert!((1..links as u64).contains(&world.host().moves.get()));
    assert_eq!(world.list_len(0), links);
    world.finish();
}

#[test]
fn a_container_wider_than_the_mark_stack_loses_nothing() {
    const WIDTH: usize = 40_000;
    let world = World::new();
    let table = world.rooted(0, Spec::container(WIDTH));
    for field in 0..WIDTH {
        let child = world.child(table, field, Spec { fields: 1, ..Spec::sized(if field % 2 == 0 { 32 } else { 40 }) });
        world.child(child, 0, Spec { fields: 0, ..Spec::RECORD });
    }
    world.minor();
    assert_eq!(world.host().scans.get(), 2 * WIDTH as u64 + 1);
    world.full();
    world.configure(|settings| settings.pause_target /= 1000);
    world.request(true, false, false);
    world.step();
    assert_eq!(world.verdict(), Ok(()));
    world.finish_marking();
    assert_eq!(world.stat().old_objects, 2 * WIDTH as u64 + 1);
}

#[test]
fn a_list_ten_million_deep_is_marked_with_no_recursion() {
    const DEPTH: usize = 10_000_000;
    let world = World::new();
    world.grow_list(0, DEPTH, 32);
    world.minor();
    world.full();
    world.request(true, false, false);
    world.finish_marking();
    assert_eq!((world.stat().old_objects, world.host().scans.get()), (DEPTH as u64, 3 * DEPTH as u64));
}

/// Grows, collects in each way, gives memory back, and grows again. What was allocated must still be there.
fn life_cycle(max_blocks: Option<usize>) {
    let Some(world) = World::with_blocks(max_blocks) else { return };
    let grow = |list, links| (0..links).filter(|_| world.try_link(8192, Some(list))).count();
    let mut kept = 0;
    for _ in 0..20 {
        kept += grow(0, 10);
        grow(1, 2);
    }
    world.minor();
    world.start_major();
    world.step();
    world.graph().lists[1].take();
    world.compact(Compaction::Everything);
    world.check();
    (0..100).for_each(|_| _ = world.try_link(1000, None));
    kept += grow(0, 40);
    world.compact(Compaction::Sparse);
    assert_eq!(world.list_len(0), kept);
    world.finish();
}

/// Refuses each call alone, and then each call and all that follow it.
fn refuse_in_turn(call: Call, max_blocks: Option<usize>) {
    let run = |refused: Range<usize>| refusing(call, refused, || life_cycle(max_blocks));
    let calls = run(0..0);
    assert!(calls > 30, "only {calls} calls were seen");
    for number in 0..calls {
        assert!(run(number..number + 1) > number && run(number..usize::MAX) > number);
    }
}

#[test]
fn each_mmap_of_a_reserved_heap_may_fail() {
    refuse_in_turn(Call::Mmap, Some(200));
}

#[test]
fn each_mmap_of_an_unreserved_heap_may_fail() {
    let _only = UNRESERVED.lock();
    refuse_in_turn(Call::Mmap, None);
}

#[test]
fn each_madvise_may_fail() {
    refuse_in_turn(Call::Madvise, Some(200));
}

#[test]
fn the_heap_grows_again_once_the_system_relents() {
    let world = World::new().automatic();
    world.grow_list(0, 1, 8192);
    let mut links = 1;
    refusing(Call::Mmap, 0..usize::MAX, || links += fill(&world, 0, 8192));
    world.grow_list(0, 1000, 8192);
    assert_eq!(world.list_len(0), links + 1000);
    world.finish();
}

#[test]
fn memory_that_could_not_be_given_back_is_not_counted_as_released() {
    let world = World::new();
    world.litter(80, 8192);
    refusing(Call::Madvise, 0..usize::MAX, || world.compact(Compaction::Sparse));
    assert_eq!((world.stat().released_bytes, world.stat().heap_empty_pages), (0, 10));
    world.compact(Compaction::Sparse);
    assert_eq!(world.stat().heap_allocated_pages, 0);
}

#[test]
fn a_heap_walk_needs_malloc_only_to_begin() {
    let world = World::new();
    world.grow_list(0, 100, 8192);
    refusing(Call::Malloc, 0..usize::MAX, || assert_eq!(world.gc.begin_walk(&world.at), None));
    let (end, mut after, mut pages) = (world.gc.begin_walk(&world.at).unwrap(), 0, 0);
    refusing(Call::Malloc, 0..usize::MAX, || {
        while let Some(page) = world.gc.enter_page(&world.at, after, end) {
            world.gc.leave_page(&world.at, page);
            (after, pages) = (page.start, pages + 1);
        }
    });
    assert_eq!(pages, world.stat().heap_allocated_pages);
}

#[test]
fn an_object_whose_move_the_host_could_not_record_stays() {
    let world = World::new();
    world.grow_list(0, 1000, 40);
    world.host().most_moves.set(Some(600));
    world.compact(Compaction::Everything);
    assert_eq!((world.host().moves.get(), world.list_len(0)), (600, 1000));
    world.finish();
}

/// The system's refusal of a malloc is one reason to collect.
#[test]
fn collections_work_when_malloc_does_not() {
    let world = World::new();
    world.grow_list(0, 50_000, 40);
    refusing(Call::Malloc, 0..usize::MAX, || {
        world.litter(50_000, 40);
        world.minor();
        world.request(true, true, true);
        world.request(true, false, false);
        world.finish_marking();
        world.compact(Compaction::Everything);
    });
    assert_eq!((world.list_len(0), world.stat().heap_live_slots, world.host().moves.get()), (50_000, 50_000, 0));
    world.finish();
}
