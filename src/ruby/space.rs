//! The heap that Ruby calls its objspace, and the ways of entering it.

use std::cell::Cell;
use std::ffi::c_void;
use std::sync::atomic::Ordering::Relaxed;

use super::finalizers::Finalizers;
use super::host::Ruby;
use super::profile::Profile;
use super::{abi, vm};
use crate::alloc::MallocAccount;
use crate::collector::Collector;
use crate::config::{Settings, Tuning};
use crate::os::output::SavedErrno;
use crate::stats::Recorder;
use crate::token::{Locked, Safepoint};
use crate::units::Obj;

pub struct Space {
    pub(super) collector: Collector<Ruby>,
    pub(super) finalizers: Finalizers,
    pub(super) profile: Option<Box<Profile>>,
    /// What `GC.stress` was set to.
    pub(super) stress: Cell<usize>,
    /// The VM lock's level, between the two hooks around a fork.
    pub(super) fork_lock: Cell<Option<u32>>,
}

impl Space {
    pub(super) fn new() -> Option<Box<Self>> {
        let _errno = SavedErrno::save();
        let tuning = Tuning::from_env(&abi::SLOT_SIZES.map(usize::from));
        let settings = Settings::from_env();
        let profile = Profile::new(&settings.profile);
        let collector = Collector::new(Ruby::new(), settings, &tuning, None)?;
        collector.local.buffers.account.always_detours.store(profile.is_some(), Relaxed);
        let finalizers = Finalizers::default();
        let space = Box::new(Self { collector, finalizers, profile, stress: Cell::new(0), fork_lock: Cell::new(None) });
        space.host().objspace.set((&raw const *space).cast_mut().cast());
        Some(space)
    }

    #[inline(always)]
    pub(super) fn host(&self) -> &Ruby {
        &self.collector.host
    }

    #[inline(always)]
    pub(super) fn account(&self) -> &MallocAccount {
        &self.collector.local.buffers.account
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

    /// Goes through the shim's gate, unless the VM is not running, when nothing else is either.
    #[inline(always)]
    fn enter<R, F: FnOnce(bool) -> R>(&self, entry: vm::shim_entry, work: F) -> R {
        unsafe extern "C" fn call<R, F: FnOnce(bool) -> R>(state: *mut c_void, allows_automatic_pause: bool) {
            // SAFETY: this is the pointer given below, and its referent is still in scope.
            let (work, result) = unsafe { &mut *state.cast::<(Option<F>, Option<R>)>() };
            *result = work.take().map(|work| work(allows_automatic_pause));
        }
        if !self.is_running() {
            return work(false);
        }
        let mut state = (Some(work), None::<R>);
        // SAFETY: the VM is running, and the gate only calls `call` with `state`. If it raises instead, that skips
        // frames that have taken and changed nothing.
        unsafe { vm::shim_enter(entry, Some(call::<R, F>), (&raw mut state).cast()) };
        state.1.expect("the gate called the work")
    }

    #[inline(always)]
    fn with_lock<R>(&self, entry: vm::shim_entry, work: impl FnOnce(&Collector<Ruby>, &Locked) -> R) -> R {
        // SAFETY: the gate holds the lock.
        self.enter(entry, |_| work(&self.collector, &unsafe { Locked::assume() }))
    }

    /// Takes the heap lock for a barrier, whose work must need next to no stack.
    #[inline(always)]
    pub(super) fn in_barrier<R>(&self, work: impl FnOnce(&Collector<Ruby>, &Locked) -> R) -> R {
        self.with_lock(vm::SHIM_BARRIER, work)
    }

    /// Takes the heap lock for work that does not pause.
    #[inline(always)]
    pub(super) fn locked<R>(&self, work: impl FnOnce(&Collector<Ruby>, &Locked) -> R) -> R {
        self.with_lock(vm::SHIM_LOCKED, work)
    }

    /// Log lines are written after the lock is given up.
    #[inline(always)]
    fn at_safepoint<R>(&self, entry: vm::shim_entry, work: impl FnOnce(&Collector<Ruby>, &Safepoint) -> R) -> R {
        let (result, log, errno) = self.enter(entry, |allows_automatic_pause| {
            let errno = SavedErrno::save();
            // SAFETY: the gate holds the lock, and has saved the roots.
            let (collector, at) = (&self.collector, unsafe { Safepoint::assume(allows_automatic_pause) });
            // The barrier lasts until whoever raised it gives up the lock.
            let was_stopped = collector.host.stopped.get();
            let result = work(collector, &at);
            collector.host.stopped.set(was_stopped);
            let may_write = allows_automatic_pause || entry == vm::SHIM_REQUEST;
            (result, may_write.then(|| collector.recorder.write(&at).ledger.take_log()).flatten(), errno)
        });
        if let Some(log) = log {
            log.write();
        }
        drop(errno);
        result
    }

    /// Takes the heap lock for an allocation, which pauses only if the gate allows it.
    #[inline(always)]
    pub(super) fn at_checkpoint<R>(&self, work: impl FnOnce(&Collector<Ruby>, &Safepoint) -> R) -> R {
        self.at_safepoint(vm::SHIM_CHECKPOINT, work)
    }

    /// Takes the heap lock for work that the program has asked for, and that may pause.
    #[inline(always)]
    pub(super) fn on_request<R>(&self, work: impl FnOnce(&Collector<Ruby>, &Safepoint) -> R) -> R {
        self.at_safepoint(vm::SHIM_REQUEST, work)
    }

    /// As [`Space::on_request`], but does nothing when the VM cannot be collected.
    #[inline(always)]
    pub(super) fn if_running(&self, work: impl FnOnce(&Collector<Ruby>, &Safepoint)) {
        if self.is_running() {
            self.on_request(work);
        }
    }

    pub(super) fn with_recorder<R>(&self, work: impl FnOnce(&mut Recorder) -> R) -> R {
        self.locked(|collector, lock| work(&mut collector.recorder.write(lock)))
    }

    pub(super) fn settings(&self) -> Settings {
        self.locked(|collector, lock| collector.settings(lock).clone())
    }
}
