//! The table of finalizers, and the queue of dead objects that wait for theirs. The shim runs them.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::ffi::c_void;
use std::mem::MaybeUninit;

use super::layout::{self, FINALIZE};
use super::{Space, vm};
use crate::token::Locked;
use crate::units::Obj;

/// Guarded by the VM lock.
#[derive(Default)]
pub struct Finalizers {
    /// Each object's list, which is anchored, and its place in the order that they run in at exit.
    table: RefCell<HashMap<Obj, (Obj, u64)>>,
    defined: Cell<u64>,
    due_at_exit: RefCell<Vec<(u64, Obj)>>,
    zombies: Cell<Option<Obj>>,
}

/// What is left to do for a dead object.
#[repr(C)]
pub struct Zombie {
    pub free: Option<unsafe extern "C" fn(*mut c_void)>,
    pub data: *mut c_void,
    /// Its list of finalizers, or 0.
    pub finalizers: usize,
}

/// What a zombie's slot holds. The queue runs through the slots, so joining it cannot fail.
#[repr(C)]
struct ZombieSlot {
    header: usize,
    next: usize,
    free: Option<unsafe extern "C" fn(*mut c_void)>,
    data: *mut c_void,
}

impl Space {
    fn take_finalizers(&self, lock: &Locked, obj: Obj) -> Option<Obj> {
        let (list, _) = self.finalizers.table.borrow_mut().remove(&obj)?;
        self.collector.tracer().unanchor(lock, list);
        // The VM clears the flag of an object that it moves to another Ractor, so an entry can outlive its slot.
        if self.collector.heap.slot_at(obj.address()).is_some() {
            // SAFETY: it is a slot, and the VM leaves this flag to the holder of the lock.
            unsafe { layout::change_header(obj, |header| header & !FINALIZE) };
        }
        Some(list)
    }

    /// Frees the objects that `wanted` chooses, dead or alive. No collection follows.
    pub(super) fn free_at_exit(&self, wanted: impl Fn(Obj) -> bool) {
        let heap = &self.collector.heap;
        for obj in heap.blocks_in_use().flat_map(|id| heap.objects(id, &heap.occupied)) {
            let is_object = !matches!(layout::kind(obj), vm::RUBY_T_NONE | vm::RUBY_T_ZOMBIE);
            if is_object && wanted(obj) && self.host().free_object(obj) {
                // SAFETY: the VM has finished with it.
                unsafe { obj.clear_header() };
            }
        }
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn tally_finalizers_get(space: &Space, obj: Obj) -> usize {
    if obj.header() & FINALIZE == 0 {
        return 0;
    }
    space.locked(|_, _| space.finalizers.table.borrow().get(&obj).map_or(0, |(list, _)| list.address()))
}

/// Returns false if there is no memory.
#[unsafe(no_mangle)]
pub extern "C" fn tally_finalizers_set(space: &Space, obj: Obj, list: Obj) -> bool {
    space.locked(|collector, lock| {
        let (mut table, defined) = (space.finalizers.table.borrow_mut(), &space.finalizers.defined);
        if table.try_reserve(1).is_err() {
            return false;
        }
        let entry = table.entry(obj).or_insert((list, defined.replace(defined.get() + 1)));
        collector.tracer().unanchor(lock, std::mem::replace(&mut entry.0, list));
        collector.tracer().anchor(lock, list);
        // SAFETY: the VM leaves this flag to the holder of the lock.
        unsafe { layout::change_header(obj, |header| header | FINALIZE) };
        true
    })
}

/// For running every finalizer at exit. Gives 0 when none is left.
#[unsafe(no_mangle)]
pub extern "C" fn tally_finalizers_take_oldest(space: &Space) -> usize {
    space.locked(|_, lock| {
        let mut due = space.finalizers.due_at_exit.borrow_mut();
        loop {
            if due.is_empty() {
                let table = space.finalizers.table.borrow();
                if due.try_reserve(table.len()).is_ok() {
                    due.extend(table.iter().map(|(&obj, &(_, order))| (order, obj)));
                    due.sort_unstable_by(|a, b| b.cmp(a));
                }
            }
            // With no memory to sort them in, they run in any order.
            let any = || space.finalizers.table.borrow().keys().next().copied();
            let Some(obj) = due.pop().map(|(_, obj)| obj).or_else(any) else { return 0 };
            if let Some(list) = space.take_finalizers(lock, obj) {
                return list.address();
            }
        }
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn tally_zombies_wait(space: &Space) -> bool {
    space.locked(|collector, _| space.finalizers.zombies.get().is_some() && !collector.in_pause())
}

/// Frees a zombie's slot, and hands over what is left to do for it. Returns false if there is none.
#[unsafe(no_mangle)]
pub extern "C" fn tally_zombie_take(space: &Space, out: &mut MaybeUninit<Zombie>) -> bool {
    space.locked(|collector, lock| {
        let Some(obj) = space.finalizers.zombies.get() else { return false };
        // SAFETY: `make_zombie` wrote this, and `next` is 0 or the zombie before.
        let (slot, next) = unsafe {
            let slot = layout::words(obj, 0).cast::<ZombieSlot>().read();
            let next = (slot.next != 0).then(|| Obj::from_address(slot.next));
            (slot, next)
        };
        space.finalizers.zombies.set(next);
        let list = (slot.header & FINALIZE != 0).then(|| space.take_finalizers(lock, obj)).flatten();
        out.write(Zombie { free: slot.free, data: slot.data, finalizers: list.map_or(0, Obj::address) });
        if collector.heap.zombie.has(obj) {
            collector.bury(lock, obj);
        } else {
            // SAFETY: it was freed at exit, where slots are not reused.
            unsafe { obj.clear_header() };
        }
        true
    })
}

/// cbindgen:ignore
#[unsafe(no_mangle)]
extern "C" fn rb_gc_impl_undefine_finalizer(space: &Space, obj: Obj) {
    space.locked(|_, lock| space.take_finalizers(lock, obj));
}

/// The VM calls this while it frees `obj`, so the lock is held.
///
/// cbindgen:ignore
#[unsafe(no_mangle)]
pub(super) extern "C" fn rb_gc_impl_make_zombie(
    space: &Space,
    obj: Obj,
    free: Option<unsafe extern "C" fn(*mut c_void)>,
    data: *mut c_void,
) {
    let next = space.finalizers.zombies.replace(Some(obj)).map_or(0, Obj::address);
    let header = vm::RUBY_T_ZOMBIE as usize | (obj.header() & FINALIZE);
    // SAFETY: the VM has given the slot up, and every slot has four words.
    unsafe { layout::words(obj, 0).cast_mut().cast::<ZombieSlot>().write(ZombieSlot { header, next, free, data }) };
    if space.is_running() {
        // SAFETY: the job was registered at boot, and triggering it only sets flags.
        unsafe { vm::shim_schedule_finalizers() };
    }
}
