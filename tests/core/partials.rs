//! A partial major leaves veterans alone, and still finds all that they lead to.

use tally::compact::Compaction;

use crate::mock::{Hold, Id, Spec, World};

fn is_veteran(world: &World, id: Id) -> bool {
    world.gc.heap.ranks.veteran.has(world.obj(id))
}

fn is_bridge(world: &World, id: Id) -> bool {
    world.gc.heap.ranks.bridge.has(world.obj(id))
}

/// Returns how many objects it scanned.
fn partial(world: &World) -> u64 {
    let before = world.host().scans.get();
    world.open_partial();
    world.gc.finish_cycles(&world.at);
    let scans = world.host().scans.get() - before;
    world.check();
    scans
}

/// Root 0, which is a veteran and has been found to lead to nothing else.
fn veteran(world: &World, spec: Spec) -> Id {
    let id = world.rooted(0, spec);
    world.compact(Compaction::Sparse);
    partial(world);
    assert!(is_veteran(world, id));
    id
}

/// Root 1, which is old and no veteran.
fn newcomer(world: &World) -> Id {
    let id = world.rooted(1, Spec::RECORD);
    (0..2).for_each(|_| world.minor());
    assert!(world.is_old(id) && !is_veteran(world, id));
    id
}

#[test]
fn its_work_does_not_grow_with_the_veterans() {
    let scans = [1_000, 100_000].map(|links| {
        let world = World::new();
        world.grow_list(0, links, 40);
        veteran(&world, Spec::RECORD);
        let doomed = newcomer(&world);
        world.unroot(1);
        let scans = partial(&world);
        assert_eq!((world.is_live(doomed), world.list_len(0)), (false, links));
        scans
    });
    assert_eq!(scans, [0, 0]);
}

#[test]
fn a_dead_veteran_waits_for_a_whole_major_which_alone_tells_the_host_so() {
    let world = World::new();
    let id = veteran(&world, Spec::RECORD);
    let whole = world.host().whole_markings.get();
    world.unroot(0);
    partial(&world);
    assert_eq!((world.is_live(id), world.host().whole_markings.get()), (true, whole));
    world.full();
    assert_eq!((world.is_live(id), world.host().whole_markings.get()), (false, whole + 1));
}

#[test]
fn an_old_child_is_found_through_the_veteran_that_it_was_stored_in() {
    let world = World::new();
    let (parent, child) = (veteran(&world, Spec::RECORD), newcomer(&world));
    world.store(parent, 0, child);
    world.unroot(1);
    (0..2).for_each(|_| _ = partial(&world));
    assert!(world.is_live(child));
}

#[test]
fn a_young_child_is_found_there_once_it_is_old_however_it_was_stored() {
    for spec in [Spec::RECORD, Spec::container(300_000), Spec::table(1_000)] {
        for in_bulk in [false, true] {
            let world = World::new();
            let (parent, child) = (veteran(&world, spec), world.make(Spec::RECORD));
            if in_bulk {
                world.store_without_barrier(parent, 1, child, Hold::Strong);
                world.host().remember(world.obj(parent));
            } else {
                world.store(parent, 1, child);
            }
            (0..3).for_each(|_| world.minor());
            partial(&world);
            assert!(world.is_live(child));
        }
    }
}

#[test]
fn an_old_child_that_was_stored_in_bulk_is_found() {
    let world = World::new();
    let (parent, child) = (veteran(&world, Spec::RECORD), newcomer(&world));
    world.store_without_barrier(parent, 0, child, Hold::Strong);
    world.host().remember(world.obj(parent));
    world.unroot(1);
    world.minor();
    partial(&world);
    assert!(world.is_live(child));
}

#[test]
fn a_parent_that_was_promoted_before_its_child_is_a_bridge() {
    let world = World::new();
    let parent = world.rooted(0, Spec::container(300_000));
    world.minor();
    world.child(parent, 0, Spec::RECORD);
    world.minor();
    assert!(world.is_old(parent) && is_bridge(&world, parent));
}

#[test]
fn a_veteran_s_weak_edge_is_cleared() {
    let world = World::new();
    let (holder, target) = (veteran(&world, Spec::RECORD), newcomer(&world));
    world.store_as(holder, 0, target, Hold::Weak);
    partial(&world);
    world.unroot(1);
    partial(&world);
    assert_eq!((world.is_live(target), world.field(holder, 0)), (false, None));
}

#[test]
fn an_idle_stack_is_scanned_for_what_it_took_up_when_it_last_ran() {
    let world = World::new();
    let (stack, child) = (veteran(&world, Spec::STACK), newcomer(&world));
    world.store_without_barrier(stack, 0, child, Hold::Ambiguous);
    world.unroot(1);
    world.minor();
    partial(&world);
    assert!(world.is_live(child));
}

#[test]
fn an_extension_s_object_is_scanned_even_if_it_omits_the_barrier_for_an_old_child() {
    let world = World::new();
    let parent = veteran(&world, Spec { foreign: true, inline: false, ..Spec::RECORD });
    let child = newcomer(&world);
    world.store_without_barrier(parent, 0, child, Hold::Strong);
    world.unroot(1);
    partial(&world);
    assert!(world.is_live(child));
}

#[test]
fn a_bridge_is_dropped_once_its_child_is_a_veteran_too() {
    let world = World::new();
    let (parent, child) = (veteran(&world, Spec::RECORD), newcomer(&world));
    world.store(parent, 0, child);
    (0..3).for_each(|_| _ = partial(&world));
    assert!(is_veteran(&world, child) && !is_bridge(&world, parent));
}

#[test]
fn the_verifier_names_an_edge_down_the_ranks_that_had_no_barrier() {
    let world = World::new();
    let (parent, child) = (veteran(&world, Spec::RECORD), newcomer(&world));
    world.store_without_barrier(parent, 0, child, Hold::Strong);
    assert!(world.verdict().unwrap_err().contains("not known to partial majors"));
}
