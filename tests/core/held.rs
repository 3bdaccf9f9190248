//! The barriers that C code may omit, and what a remembered parent must not keep alive.

use tally::policy::Promotion;
use tally::stats::cycle::Cause;

use crate::mock::{Hold, Id, Spec, World};

const HUGE: Spec = Spec::container(100_000);

/// Root 0, which is old, and which C code has held across a minor as root 1.
fn held(world: &World, spec: Spec) -> Id {
    let id = world.rooted(0, spec);
    world.tenure();
    world.root(1, id, Hold::Ambiguous);
    world.minor();
    id
}

fn minor_promoting_nothing(world: &World) {
    world.gc.requested_minor(&world.at, Cause::Capi, Promotion::NONE, true);
}

#[test]
fn a_held_parent_needs_no_barrier_however_long_it_is_held_and_even_if_it_is_then_let_go() {
    for minors in [0, 1, 10] {
        let world = World::new();
        let parent = held(&world, Spec::RECORD);
        (0..minors).for_each(|_| world.minor());
        let child = world.make(Spec::RECORD);
        world.store_without_barrier(parent, 0, child, Hold::Strong);
        world.unroot(1);
        (0..3).for_each(|_| world.minor());
        assert!(world.is_live(child));
    }
}

#[test]
fn an_object_that_is_let_go_is_scanned_once_more() {
    let world = World::new();
    let parent = world.node(held(&world, Spec::RECORD));
    world.unroot(1);
    let scans = parent.scans.get();
    (0..5).for_each(|_| world.minor());
    assert_eq!(parent.scans.get(), scans + 1);
}

#[test]
fn iterating_over_a_huge_container_has_it_scanned_once() {
    let world = World::new();
    let parent = world.node(held(&world, HUGE));
    let scans = parent.scans.get();
    (0..20).for_each(|_| world.minor());
    assert_eq!(parent.scans.get(), scans + 1);
}

#[test]
fn huge_code_is_scanned_for_as_long_as_it_is_filled_with_no_barrier() {
    let world = World::new();
    let parent = world.make(Spec { fields: 10_000, code: true, inline: false, ..Spec::RECORD });
    world.root(0, parent, Hold::Ambiguous);
    (0..9000).for_each(|field| _ = world.child(parent, field, Spec::RECORD));
    for field in 9000..9010 {
        let child = world.make(Spec::RECORD);
        world.store_without_barrier(parent, field, child, Hold::Strong);
        world.minor();
        assert!(world.is_live(child));
    }
}

#[test]
fn a_huge_container_is_scanned_for_as_long_as_it_is_filled_with_no_barrier() {
    let world = World::new();
    let parent = world.make(HUGE);
    world.root(0, parent, Hold::Ambiguous);
    let fill = |field| {
        let child = world.make(Spec::RECORD);
        world.store_without_barrier(parent, field, child, Hold::Strong);
        world.minor();
        child
    };
    let children: Vec<_> = (0..20).map(fill).collect();
    assert!(children.iter().all(|&child| world.is_live(child)));
}

#[test]
fn a_young_element_can_be_put_back_in_a_huge_container() {
    for by_idle_stack in [false, true] {
        let world = World::new();
        let (parent, stack) = (world.rooted(0, HUGE), world.rooted(3, Spec::STACK));
        (0..3).for_each(|_| world.minor());
        let child = world.make(Spec::RECORD);
        for (index, id) in [(1, parent), (2, child)] {
            match by_idle_stack {
                true => world.store_as(stack, index, id, Hold::Ambiguous),
                false => world.root(index, id, Hold::Ambiguous),
            }
        }
        world.host().remember(world.obj(parent));
        (0..4).for_each(|_| minor_promoting_nothing(&world));
        world.store_without_barrier(parent, 0, child, Hold::Strong);
        world.set_running(stack, true);
        world.erase(stack, 2);
        world.unroot(2);
        world.minor();
        assert!(world.is_live(child));
    }
}

/// The start of a major forgets which parents were remembered, and sees only the running stack.
#[test]
fn or_in_a_container_of_any_size_across_the_start_of_a_major() {
    for (spec, is_running) in [(HUGE, true), (HUGE, false), (Spec::RECORD, false)] {
        let world = World::new();
        let parent = world.rooted(0, spec);
        world.tenure();
        let child = world.make(Spec::RECORD);
        world.host().remember(world.obj(parent));
        world.root(2, child, Hold::Ambiguous);
        if is_running {
            world.root(1, parent, Hold::Ambiguous);
        }
        world.start_major();
        world.store_without_barrier(parent, 0, child, Hold::Strong);
        world.unroot(2);
        world.minor();
        assert!(world.is_live(child));
    }
}

#[test]
fn an_old_child_needs_no_barrier_between_majors() {
    let world = World::new();
    let (parent, child) = (world.rooted(0, Spec::RECORD), world.rooted(1, Spec::RECORD));
    world.compact(tally::compact::Compaction::Sparse);
    world.store_without_barrier(parent, 0, child, Hold::Strong);
    world.unroot(1);
    for _ in 0..3 {
        world.start_bare_major();
        world.gc.finish_cycles(&world.at);
    }
    assert!(world.is_live(child));
}

#[test]
fn nor_while_one_is_marking_if_its_parent_was_held_across_a_slice() {
    let world = World::new();
    let (parent, child) = (world.rooted(0, Spec::RECORD), world.rooted(2, Spec::RECORD));
    world.grow_list(0, 100, 32);
    world.tenure();
    world.unroot(2);
    world.start_major();
    world.root(1, parent, Hold::Ambiguous);
    world.step_until(|| world.is_black(parent));
    assert!(world.gc.major.grey.is_marking() && !world.is_marked(child));
    world.store_without_barrier(parent, 0, child, Hold::Strong);
    world.unroot(1);
    world.finish_marking();
    assert!(world.is_live(child));
}

/// An old object that has just died, what it held, and a young child that it was given last.
fn dead_parent(world: &World) -> [Id; 3] {
    let parent = world.rooted(0, Spec::RECORD);
    let payload = world.child(parent, 0, Spec::RECORD);
    world.tenure();
    let last = world.child(parent, 1, Spec::RECORD);
    world.unroot(0);
    [parent, payload, last]
}

#[test]
fn a_dead_parent_that_is_remembered_keeps_nothing_old_through_a_sliced_major() {
    let world = World::new();
    let [parent, payload, _] = dead_parent(&world);
    world.start_bare_major();
    world.gc.finish_cycles(&world.at);
    assert!(!world.is_live(parent) && !world.is_live(payload));
}

#[test]
fn nor_through_a_young_child_that_refers_back_to_it_if_the_major_was_asked_for() {
    for allow_full_mark in [true, false] {
        let world = World::new();
        world.configure(|settings| settings.allow_full_mark = allow_full_mark);
        let family @ [parent, _, last] = dead_parent(&world);
        world.store(last, 0, parent);
        world.start_major();
        world.finish_marking();
        assert_eq!(family.map(|id| world.is_live(id)), [false; 3]);
    }
}
