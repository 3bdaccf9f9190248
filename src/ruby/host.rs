//! [`Host`] for CRuby.

use std::cell::Cell;
use std::ffi::{CStr, CString, c_void};
use std::ops::Range;
use std::ptr::{self, NonNull};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed, Ordering::SeqCst};

use super::fiber::Fiber;
use super::layout::{self, Layouts, PlainTable, Trust};
use super::moves::MoveCounter;
use super::space::MAIN;
use super::waker::{self, Waker};
use super::{Space, abi, finalizers, malloc, vm};
use crate::alloc::Cache;
use crate::host::{Event, Freed, Host, Reporter, Visitor, WeakTable};
use crate::os::alarm::{Alarm, NEVER};
use crate::os::memory::{self, Resident};
use crate::os::{clock, descriptors};
use crate::token::{AllStopped, Locked, Safepoint, Stopped};
use crate::units::{Obj, prefetch};

/// The `Cell`s are guarded by the heap's lock.
pub struct Ruby {
    pub objspace: Cell<*mut c_void>,
    pub running: AtomicBool,
    is_local: bool,
    /// Whether the heap's Ractor has had its last collection, or is having it.
    pub is_retired: Cell<bool>,
    /// Whether this heap's Ractor has stopped those of all others.
    has_stopped_all: Cell<bool>,
    /// Whether the VM is doing work that must cover every Ractor, if it is to be complete.
    concerns_all: Cell<bool>,
    /// Whether this heap's Ractor has a hook for freed objects.
    pub hears_frees: Cell<bool>,
    /// Whether this holder of the VM lock has stopped the other Ractors. 3.4's barrier does not nest.
    pub stopped: Cell<bool>,
    /// Set for as long as the VM is marking for us.
    reporter: Cell<Option<NonNull<dyn Reporter>>>,
    pub updating: Cell<bool>,
    reports_frees: Cell<bool>,
    pub layouts: Layouts,
    pub moves: MoveCounter,
    pub weak: WeakCounts,
    pub timer: Arc<Alarm<Waker>>,
    #[allow(dead_code, reason = "not every version has any")]
    pub state: abi::State,
}

/// Weak references, for `GC.latest_gc_info`.
#[derive(Default)]
pub struct WeakCounts {
    seen: Cell<u64>,
    cleared: Cell<u64>,
    clearing: Cell<bool>,
    pub latest: AtomicU64,
    pub latest_retained: AtomicU64,
}

impl WeakCounts {
    /// A reference is reported again when it is cleared, and counts once.
    pub fn note(&self, alive: bool) {
        let counter = if self.clearing.get() { &self.cleared } else { &self.seen };
        counter.update(|count| count + u64::from(alive != self.clearing.get()));
    }
}

impl Ruby {
    pub fn new(is_local: bool) -> Self {
        Self::with(is_local, false, Layouts::default(), Arc::new(Alarm::new(Waker::new())))
    }

    /// For another Ractor's heap.
    pub fn beside(&self) -> Self {
        Self::with(true, true, self.layouts.clone(), self.timer.clone())
    }

    fn with(is_local: bool, is_running: bool, layouts: Layouts, timer: Arc<Alarm<Waker>>) -> Self {
        Self {
            objspace: Cell::new(ptr::null_mut()),
            running: AtomicBool::new(is_running),
            is_local,
            is_retired: Cell::new(false),
            has_stopped_all: Cell::new(false),
            concerns_all: Cell::new(false),
            hears_frees: Cell::new(false),
            stopped: Cell::new(false),
            reporter: Cell::new(None),
            updating: Cell::new(false),
            reports_frees: Cell::new(false),
            layouts,
            moves: MoveCounter::default(),
            weak: WeakCounts::default(),
            timer,
            state: abi::State::default(),
        }
    }

    /// Who receives the edges that the VM is marking.
    #[inline(always)]
    pub fn reporter(&self) -> Option<&dyn Reporter> {
        // SAFETY: `reporting` clears the pointer before its referent goes, and only the VM's calls in between ask.
        self.reporter.get().map(|reporter| unsafe { reporter.as_ref() })
    }

    #[inline(always)]
    fn reporting(&self, reporter: &dyn Reporter, mark: impl FnOnce()) {
        // SAFETY: this erases only the lifetime, which the end of this function enforces.
        let erased = unsafe { std::mem::transmute::<&dyn Reporter, &'static dyn Reporter>(reporter) };
        self.reporter.set(Some(erased.into()));
        mark();
        self.reporter.set(None);
    }

    pub fn space(&self) -> &Space {
        // SAFETY: `objspace` is the space that we are part of.
        unsafe { &*self.objspace.get().cast() }
    }

    fn is_main(&self) -> bool {
        !self.has_local_heap() || MAIN.load(Relaxed).cast() == self.objspace.get()
    }

    /// Whether other Ractors may run during this heap's pause.
    #[inline(always)]
    fn is_concurrent(&self) -> bool {
        Self::HAS_LOCAL_HEAPS && self.space().collector.heap.has_peers.get() && !self.has_stopped_all.get()
    }

    /// Whether the VM should take the work that it is doing for us to be a global collection's.
    #[allow(dead_code, reason = "only one version needs it")]
    pub fn is_working_globally(&self) -> bool {
        self.concerns_all.get() && !self.is_concurrent()
    }

    #[inline(always)]
    fn concerning_all(&self, is_so: bool, work: impl FnOnce()) {
        if Self::HAS_LOCAL_HEAPS {
            self.concerns_all.set(is_so);
        }
        work();
        if Self::HAS_LOCAL_HEAPS {
            self.concerns_all.set(false);
        }
    }

    /// Runs `work` under the VM lock if other Ractors are running and it `is_needed`.
    #[inline(always)]
    fn excluding_others<R>(&self, is_needed: impl FnOnce() -> bool, work: impl FnOnce() -> R) -> R {
        // SAFETY: this way of taking the lock lets no other Ractor stop this one, and it is given up before returning.
        let level = (self.is_concurrent() && is_needed()).then(|| unsafe { vm::shim_lock_vm() });
        let result = work();
        if let Some(level) = level {
            // SAFETY: as above.
            unsafe { vm::shim_unlock_vm(level) };
        }
        result
    }

    /// `obj`'s data, if it is a fiber and that may be read.
    #[inline]
    fn fiber(&self, obj: Obj) -> Option<Fiber> {
        Fiber::of(obj).filter(|_| self.layouts.in_force() == Trust::Verified)
    }

    /// The table inside a WeakMap or a WeakKeyMap, if that may be read.
    #[inline]
    fn weak_map(&self, obj: Obj) -> Option<NonNull<vm::st_table>> {
        let may_be_one = abi::TABLES_HAVE_RANGES
            && layout::kind(obj) == vm::RUBY_T_DATA
            && self.layouts.in_force() == Trust::Verified;
        // SAFETY: `obj` is a live data object.
        may_be_one.then(|| NonNull::new(unsafe { vm::shim_weak_map_table(obj.address() as _) })).flatten()
    }

    pub fn mark_children(&self, obj: Obj) {
        // SAFETY: `obj` is an object, and the world is stopped.
        unsafe { vm::rb_gc_mark_children(self.objspace.get(), obj.address() as _) }
    }

    /// Returns false if the VM made a zombie of it.
    #[inline]
    pub fn free_object(&self, obj: Obj) -> bool {
        abi::forget(self, obj);
        // SAFETY: `obj` is dead and has not been freed, and this heap's mutators are stopped.
        let free = || unsafe {
            vm::rb_gc_obj_free_vm_weak_references(obj.address() as _);
            vm::rb_gc_obj_free(self.objspace.get(), obj.address() as _)
        };
        let freed = self.excluding_others(|| !finalizers::frees_in_parallel(obj), free);
        // 4.1 overlooks the finalizers of a closed file.
        if freed && obj.header() & layout::FINALIZE != 0 {
            finalizers::rb_gc_impl_make_zombie(self.space(), obj, None, ptr::null_mut());
            return false;
        }
        freed
    }
}

// SAFETY: these are the VM's own roots and marking, `layout` is checked against that marking at boot, and the VM's
// write barriers all reach `entry`.
unsafe impl Host for Ruby {
    type Plain = PlainTable;

    const INTERRUPT_ALLOCATION: fn() = waker::interrupt_allocation;

    const HAS_LOCAL_HEAPS: bool = vm::SHIM_HAS_LOCAL_HEAPS != 0;

    fn slot_sizes(&self) -> &[u16] {
        &abi::SLOT_SIZES
    }

    fn now_ns(&self) -> u64 {
        clock::monotonic_ns()
    }

    fn cpu_ns(&self) -> u64 {
        clock::thread_cpu_ns()
    }

    fn process_cpu_ns(&self) -> u64 {
        clock::process_cpu_ns()
    }

    fn resident(&self) -> Option<Resident> {
        memory::resident()
    }

    fn page_faults(&self) -> u64 {
        memory::page_faults()
    }

    fn descriptor_is_open(&self, number: u64) -> bool {
        descriptors::is_open(number)
    }

    fn descriptor_limit(&self) -> u64 {
        descriptors::limit()
    }

    fn interrupt_allocation(&self, on: bool) {
        // SAFETY: this only sets a flag.
        unsafe { vm::shim_interrupt_allocation(self.objspace.get(), on) }
    }

    fn wake_at(&self, _: &Locked, at_ns: Option<u64>) {
        let (at_ns, wanted_ns) = (at_ns.unwrap_or(NEVER), &self.timer.task().wanted_ns);
        if self.is_main() && wanted_ns.load(Relaxed) != at_ns {
            wanted_ns.store(at_ns, SeqCst);
            self.timer.set(at_ns);
        }
    }

    fn wake_this_thread(&self) {
        if self.is_main() {
            // SAFETY: this only sets flags, on a Ruby thread.
            unsafe { vm::shim_schedule_waking() }
        }
    }

    fn stop_world(&self, _: &Safepoint) -> Stopped {
        self.timer.task().finish_ringing();
        if self.running.load(Relaxed) && !self.stopped.get() && !self.has_local_heap() {
            // SAFETY: the caller holds the VM lock, taken in the way that allows a barrier.
            unsafe { vm::rb_gc_vm_barrier() };
            self.stopped.set(true);
        }
        abi::world_stopped(self);
        // SAFETY: the barrier holds the other Ractors until the gate gives up the lock, unless they have other heaps.
        unsafe { Stopped::assume() }
    }

    fn stop_all(&self, _: &Safepoint, has_asked: bool, work: &mut dyn FnMut(&AllStopped)) {
        unsafe extern "C" fn call(work: *mut c_void, _: bool) {
            // SAFETY: this is the pointer given below, and its referent is still in scope.
            unsafe { (*work.cast::<&mut dyn FnMut()>())() }
        }
        let mut work: &mut dyn FnMut() = &mut || {
            let before = self.has_stopped_all.replace(true);
            // SAFETY: the shim calls this inside the VM's barrier.
            work(&unsafe { AllStopped::assume() });
            self.has_stopped_all.set(before);
        };
        // SAFETY: the gate has saved this thread's roots, and the shim raises nothing.
        unsafe { vm::shim_stop_all(has_asked, Some(call), (&raw mut work).cast()) }
    }

    #[inline(always)]
    fn has_local_heap(&self) -> bool {
        Self::HAS_LOCAL_HEAPS && self.is_local
    }

    #[inline(always)]
    fn is_shareable(&self, obj: Obj) -> bool {
        obj.header() & layout::SHAREABLE != 0
    }

    fn collections_forbidden(&self) -> bool {
        !self.running.load(Relaxed) || self.is_retired.get() || abi::is_disabled() || abi::collections_forbidden()
    }

    fn current_mutator(&self) -> u64 {
        if self.has_local_heap() {
            return self.space().collector.local.mutators.first.id;
        }
        if !self.running.load(Relaxed) {
            return 1;
        }
        // SAFETY: a Ruby thread has a Ractor, whose cache is null or one that we made and have not freed.
        unsafe { vm::rb_gc_get_ractor_newobj_cache().cast::<Cache>().as_ref() }.map_or(0, |cache| cache.id)
    }

    fn event(&self, event: Event) {
        let flag = match event {
            Event::Enter => vm::RUBY_INTERNAL_EVENT_GC_ENTER,
            Event::Start => vm::RUBY_INTERNAL_EVENT_GC_START,
            Event::EndMark => vm::RUBY_INTERNAL_EVENT_GC_END_MARK,
            Event::EndSweep => vm::RUBY_INTERNAL_EVENT_GC_END_SWEEP,
            Event::Exit => vm::RUBY_INTERNAL_EVENT_GC_EXIT,
        };
        if event == Event::Start {
            self.weak.seen.set(0);
        }
        if let (Event::EndMark, Some(profile)) = (event, &self.space().profile) {
            // SAFETY: events come during pauses.
            profile.forget_garbage(&unsafe { Stopped::assume() }, &self.space().collector.heap);
        }
        // SAFETY: the caller is a Ruby thread. Hooks for these events may neither raise nor allocate objects.
        unsafe { vm::rb_gc_event_hook(0, flag) }
    }

    fn corrupt(&self, message: &str) -> ! {
        let message = CString::new(message).unwrap_or_default();
        // SAFETY: the format takes one C string. `rb_bug` aborts, and does not unwind.
        unsafe { vm::rb_bug(c"tally: %s".as_ptr(), message.as_ptr()) }
    }

    fn describe(&self, obj: Obj) -> String {
        // SAFETY: `obj` has a header, and the result is a C string in a static buffer.
        unsafe { CStr::from_ptr(vm::rb_obj_info(obj.address() as _)) }.to_string_lossy().into()
    }

    fn scan_roots(&self, reporter: &dyn Reporter) {
        // SAFETY: the world is stopped, and the gate has saved this thread's machine context.
        let mark = || unsafe { vm::rb_gc_mark_roots(self.objspace.get(), ptr::null_mut()) };
        self.concerning_all(true, || self.reporting(reporter, mark));
    }

    /// Ractors and their ports are data. For any other kind, a global collection would have to find the fields that the
    /// VM keeps in a table. The VM lock excludes most changes to a shareable object; docs/compatibility.md has the rest.
    #[inline]
    fn scan(&self, obj: Obj, reporter: &dyn Reporter) {
        let scan = || self.reporting(reporter, || abi::scan(self, obj));
        self.excluding_others(
            || self.is_shareable(obj),
            || self.concerning_all(layout::kind(obj) == vm::RUBY_T_DATA, scan),
        );
    }

    #[inline(always)]
    fn scan_inline(&self, obj: Obj, pinning: bool, visitor: &mut impl Visitor) -> bool {
        let may_change = || obj.header() & (layout::SHAREABLE | layout::FROZEN) == layout::SHAREABLE;
        !(Self::HAS_LOCAL_HEAPS && may_change() && self.is_concurrent()) && self.layouts.scan(obj, pinning, visitor)
    }

    #[inline(always)]
    fn prepare_scan(&self, obj: Obj) {
        layout::prefetch_body(obj);
    }

    fn clear_weak(&self, holder: Obj, reporter: &dyn Reporter) {
        self.weak.clearing.set(true);
        self.excluding_others(
            || self.is_shareable(holder),
            || self.reporting(reporter, || abi::report_weak(self, holder)),
        );
        self.weak.clearing.set(false);
    }

    fn marking_finished(&self, is_whole: bool) {
        let (seen, cleared) = (self.weak.seen.take(), self.weak.cleared.take());
        self.weak.latest.store(seen.max(cleared), Relaxed);
        self.weak.latest_retained.store(seen.saturating_sub(cleared), Relaxed);
        // SAFETY: the roots have just been marked, and the VM does nothing unless they were every Ractor's.
        self.concerning_all(true, || unsafe { vm::shim_finish_marking(is_whole) });
    }

    fn container_edges(&self, obj: Obj) -> usize {
        self.layouts.container_edges(obj)
    }

    /// `Hash#merge!` skips the barrier when its block returns the old value, even if the block has overwritten it.
    fn may_restore_edge(&self, obj: Obj) -> bool {
        layout::is_iterating_hash(obj)
    }

    #[inline]
    fn is_foreign(&self, obj: Obj) -> bool {
        // SAFETY: `obj` is a live data object.
        layout::kind(obj) == vm::RUBY_T_DATA && unsafe { vm::shim_is_foreign(obj.address() as _) }
    }

    #[inline]
    fn weak_table(&self, obj: Obj) -> Option<WeakTable> {
        // SAFETY: only the Ractor that owns the map changes its table, and that one is calling or stopped.
        let table = unsafe { self.weak_map(obj)?.as_ref() };
        Some(WeakTable {
            entries: table.entries_start as _..table.entries_bound as _,
            rebuilds: table.rebuilds_num as _,
        })
    }

    /// Ruby's own code walks the entries between the table's bounds, so those are drawn in for the time being.
    fn with_entries(&self, obj: Obj, entries: Range<usize>, scan: impl FnOnce()) {
        let Some(table) = self.weak_map(obj).map(NonNull::as_ptr) else { return scan() };
        // SAFETY: the world is stopped, and the new bounds lie within the old. Marking only deletes entries, which
        // moves none, and a table may have deleted entries at either end.
        unsafe {
            let (start, bound) = ((*table).entries_start, (*table).entries_bound);
            (*table).entries_start = (entries.start as vm::st_index_t).clamp(start as _, bound) as _;
            (*table).entries_bound = (entries.end as vm::st_index_t).clamp(start as _, bound);
            layout::prefetch_cells(&*table, (*table).entries_start as usize..(*table).entries_bound as usize);
            scan();
            ((*table).entries_start, (*table).entries_bound) = (start, bound);
        }
    }

    #[inline]
    fn is_stack(&self, obj: Obj) -> bool {
        Fiber::of(obj).is_some()
    }

    fn seal(&self, stack: Obj) -> bool {
        self.fiber(stack).is_some_and(|fiber| fiber.seal(&self.space().collector.heap, stack))
    }

    #[inline]
    fn is_sealed(&self, obj: Obj) -> bool {
        self.fiber(obj).is_some_and(Fiber::is_sealed)
    }

    #[inline]
    fn prepare_poll(&self, stack: Obj) {
        Fiber::prefetch_seal(stack);
    }

    fn plain_test(&self) -> PlainTable {
        // SAFETY: this only reads a global. The VM does not say when the last hook goes, so it is polled.
        let is_hooked = unsafe { vm::rb_gc_event_hook_required_p(vm::RUBY_INTERNAL_EVENT_FREEOBJ) };
        self.reports_frees.set(is_hooked && (self.hears_frees.get() || !self.has_local_heap()));
        self.layouts.plain_table(self.reports_frees.get())
    }

    #[inline(always)]
    fn prepare_free(&self, obj: Obj) {
        if let Some((start, bytes)) = self.layouts.likely_buffer(obj) {
            // glibc keeps a block's size just before it, and whether it is in use just after it.
            prefetch(start.wrapping_sub(8));
            prefetch(start.wrapping_add(bytes).wrapping_add(8));
        }
    }

    #[inline]
    fn free(&self, obj: Obj) -> Freed {
        if self.reports_frees.get() {
            // SAFETY: as in `event`; the object is still intact.
            unsafe { vm::rb_gc_event_hook(obj.address() as _, vm::RUBY_INTERNAL_EVENT_FREEOBJ) }
        }
        if let Some(buffer) = self.layouts.lone_buffer(obj) {
            // SAFETY: the dead object owned this block, and `objspace` is the space that we are part of.
            unsafe { malloc::rb_gc_impl_free(self.objspace.get().cast(), buffer, 0) };
            return Freed::Now;
        }
        if self.free_object(obj) { Freed::Now } else { Freed::Deferred }
    }

    fn set_safe(&self, safe: bool) {
        self.layouts.set_safe(safe);
    }

    /// The VM's table of symbols, and ours of finalizers, go by address.
    fn movable_size(&self, obj: Obj, slot_size: usize) -> Option<usize> {
        if layout::kind(obj) == vm::RUBY_T_SYMBOL || obj.header() & layout::FINALIZE != 0 {
            return None;
        }
        self.moves.consider(layout::kind(obj));
        // SAFETY: `obj` is an object, and this reads nothing else.
        match unsafe { vm::rb_gc_obj_optimal_size(obj.address() as _) } {
            0 => Some(slot_size),
            size => Some(size),
        }
    }

    fn can_change_class(&self, obj: Obj, class: usize) -> bool {
        // SAFETY: `obj` is an object, and `class` one of ours.
        unsafe { vm::shim_can_change_class(obj.address() as _, class) }
    }

    fn prepare_move(&self, obj: Obj) -> bool {
        abi::prepare_move(self, obj)
    }

    fn moved(&self, from: Obj, to: Obj, class: usize, old_class: usize) {
        self.moves.note(layout::kind(to), class.cmp(&old_class));
        abi::moved(self, from, to);
        let slot_size = abi::SLOT_SIZES[class].into();
        // SAFETY: `to` is a copy of the object, and `from` is given up to be its stub.
        unsafe {
            vm::shim_object_moved(from.address() as _, to.address() as _, class, slot_size, class != old_class);
            layout::leave_stub(from, to);
        }
    }

    fn update_references(&self, objects: impl Iterator<Item = Obj>) {
        self.moves.publish();
        self.updating.set(true);
        if let Some(profile) = &self.space().profile {
            // SAFETY: objects move only during pauses.
            profile.follow_moves(&unsafe { Stopped::assume() }, &self.space().collector.heap);
        }
        // SAFETY: the world is stopped, each of `objects` is alive, and every stub is still in place.
        self.concerning_all(true, || unsafe {
            vm::shim_begin_updating();
            objects.for_each(|obj| vm::rb_gc_update_object_references(self.objspace.get(), obj.address() as _));
            vm::shim_finish_updating(self.objspace.get());
        });
        self.updating.set(false);
    }
}
