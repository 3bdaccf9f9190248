//! The heap that Ruby calls its objspace, and the ways of entering it.

use std::cell::Cell;
use std::ffi::c_void;
use std::sync::atomic::Ordering::Relaxed;

use super::finalizers::Finalizers;
use super::host::Ruby;
use super::{abi, vm};
use crate::collector::Collector;
use crate::config::{Settings, Tuning};
use crate::os::output::SavedErrno;
use crate::stats::Journal;
use crate::units::Obj;

pub struct Space {
    pub(super) collector: Collector<Ruby>,
    pub(super) finalizers: Finalizers,
    /// What `GC.stress` was set to.
    pub(super) stress: Cell<usize>,
    /// The VM lock's level, between the two hooks around a fork.
    pub(super) fork_lock: Cell<Option<u32>>,
}

impl Space {
    pub(super) fn new() -> Option<Box<Self>> {
        let _errno = SavedErrno::save();
        let tuning = Tuning::from_env(&abi::SLOT_SIZES.map(usize::from));
        let collector = Collector::new(Ruby::new(), Settings::from_env(), &tuning, None)?;
        let finalizers = Finalizers::default();
        let space = Box::new(Self { collector, finalizers, stress: Cell::new(0), fork_lock: Cell::new(None) });
        space.host().objspace.set((&raw const *space).cast_mut().cast());
        Some(space)
    }

    #[inline(always)]
    pub(super) fn host(&self) -> &Ruby {
        &self.collector.host
    }

    /// False while the VM boots and after it has shut down, when it has one thread and no locks to take.
    #[inline]
    pub(super) fn is_running(&self) -> bool {
        self.host().running.load(Relaxed)
    }

    /// The object at `value`, which Ruby does not promise to be in the heap.
    #[inline(always)]
    pub(super) fn heap_object(&self, value: usize) -> Option<Obj> {
        // SAFETY: an aligned `VALUE` that points into the heap is, or was, the start of a slot.
        (value & 7 == 0 && self.collector.heap.arena.block_at(value).is_some())
            .then(|| unsafe { Obj::from_address(value) })
    }

    #[inline]
    fn with_lock<R>(&self, may_join: bool, work: impl FnOnce(&Collector<Ruby>) -> R) -> R {
        // SAFETY: the VM is running, and the caller is one of its threads.
        let level = self.is_running().then(|| unsafe { vm::shim_lock(may_join) });
        let result = work(&self.collector);
        if let Some(level) = level {
            // SAFETY: this undoes the lock above.
            unsafe { vm::shim_unlock(level, may_join) };
        }
        result
    }

    /// Takes the heap lock where no collection may happen, as in a write barrier.
    #[inline]
    pub(super) fn locked<R>(&self, work: impl FnOnce(&Collector<Ruby>) -> R) -> R {
        self.with_lock(false, work)
    }

    /// Takes the heap lock for work that may pause. Log lines are written after it is given up.
    #[inline(always)]
    pub(super) fn collecting<R>(&self, work: impl FnOnce(&Collector<Ruby>) -> R) -> R {
        if !self.is_running() {
            return work(&self.collector);
        }
        let (mut work, mut result) = (Some(work), None);
        with_roots_saved(&mut |stack_is_short| {
            let _errno = SavedErrno::save();
            let log = self.with_lock(true, |collector| {
                let stopped = collector.host.stopped.get();
                let was_short = collector.host.stack_is_short.swap(stack_is_short, Relaxed);
                result = work.take().map(|work| work(collector));
                collector.host.stack_is_short.store(was_short, Relaxed);
                collector.host.stopped.set(stopped);
                if stack_is_short { None } else { collector.journal.borrow_mut().take_log() }
            });
            if let Some(log) = log {
                log.write();
            }
        });
        result.expect("the work was called")
    }

    /// As [`Space::collecting`], but does nothing when the VM cannot be collected.
    #[inline(always)]
    pub(super) fn if_running(&self, work: impl FnOnce(&Collector<Ruby>)) {
        if self.is_running() {
            self.collecting(work);
        }
    }

    pub(super) fn with_journal<R>(&self, work: impl FnOnce(&mut Journal) -> R) -> R {
        self.locked(|collector| work(&mut collector.journal.borrow_mut()))
    }

    pub(super) fn settings(&self) -> Settings {
        self.locked(Collector::settings)
    }

    pub(super) fn configure(&self, settings: Settings) {
        self.locked(|collector| collector.configure(settings));
    }
}

#[inline(always)]
fn with_roots_saved(mut work: &mut dyn FnMut(bool)) {
    unsafe extern "C" fn call(work: *mut c_void, stack_is_short: bool) {
        // SAFETY: this is the pointer given below, and its referent is still in scope.
        unsafe { (*work.cast::<&mut dyn FnMut(bool)>())(stack_is_short) }
    }
    // SAFETY: the caller is a Ruby thread of a running VM, and the shim only calls `call` with `work`.
    unsafe { vm::shim_with_roots_saved(Some(call), (&raw mut work).cast()) }
}
