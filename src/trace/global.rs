//! Marks all heaps as one, in slices, while each goes on with collections of its own.
//!
//! It has a bitmap to itself, so those lose nothing. Every slice stops all mutators. Between slices, any barrier shades
//! what is stored into a reached object. An object that can change with no barrier is *unsettled*, and is scanned again
//! with the roots. So when those have just been scanned and nothing is grey, every reachable object has been reached.
//!
//! A heap's own collections may free an object that is listed here, and clear its bit. So each is looked up before use.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

use super::Tracer;
use super::walk::OBJECT_WEIGHT;
use super::worklist::WorkList;
use crate::heap::{Heap, ObjectSet, bit_of};
use crate::host::{Host, Reporter, Visitor};
use crate::policy::Budget;
use crate::token::{AllStopped, Locked};
use crate::units::{BlockId, Obj};

/// Work between two readings of the clock: a few microseconds.
const CLOCK_STRIDE: usize = 512 * OBJECT_WEIGHT;

/// Finds the heap that has a block.
pub trait Owners {
    fn owner(&self, block: BlockId) -> Option<Tracer<'_>>;
    fn for_each(&self, visit: impl FnMut(Tracer));
}

/// What the heaps of a process share of their tracing. It changes either under `turn`, or with all of them stopped.
pub struct GlobalGrey {
    marking: AtomicBool,
    turn: Mutex<()>,
    work: WorkList,
    unsettled: ObjectSet,
    /// Objects with a weak edge whose target had not been reached.
    holders: ObjectSet,
    /// Objects that are to be exported, at the wish of another heap than their own.
    wanted: ObjectSet,
    has_wanted: AtomicBool,
    /// Dead exported objects. Each is a zombie until it is freed with all mutators stopped, since any of them may still
    /// find it in a weak table.
    pub condemned: ObjectSet,
}

impl GlobalGrey {
    pub fn new(heap: &Heap) -> Self {
        let set = || ObjectSet::new(&heap.arena);
        Self {
            marking: AtomicBool::new(false),
            turn: Mutex::new(()),
            work: WorkList::new(&heap.arena),
            unsettled: set(),
            holders: set(),
            wanted: set(),
            has_wanted: AtomicBool::new(false),
            condemned: set(),
        }
    }

    /// It changes only while all mutators are stopped.
    #[inline(always)]
    pub fn is_marking(&self) -> bool {
        self.marking.load(Relaxed)
    }

    fn in_turn(&self, work: impl FnOnce()) {
        let _turn = self.turn.lock().unwrap_or_else(PoisonError::into_inner);
        work();
    }

    /// Whether a store needs [`GlobalGrey::shade`].
    #[inline(always)]
    pub fn must_shade(&self, heap: &Heap, parent: Obj, child: Obj) -> bool {
        self.is_marking() && heap.reached.has(parent) && !heap.reached.has(child)
    }

    /// Has `obj` scanned, even if it has been already.
    pub fn shade(&self, heap: &Heap, obj: Obj) {
        heap.reached.insert_shared(obj);
        self.in_turn(|| self.work.push(obj));
    }

    /// Asks another heap to export `obj`.
    pub fn want(&self, obj: Obj) {
        self.in_turn(|| {
            self.wanted.insert(obj);
            self.has_wanted.store(true, Relaxed);
        });
    }

    /// Exports what has been asked of one heap.
    pub fn grant(&self, lock: &Locked, tracer: Tracer) {
        if self.has_wanted.load(Relaxed) {
            self.in_turn(|| {
                self.wanted.retain(tracer.heap, |obj| {
                    tracer.heap.is_abroad(obj) || {
                        tracer.export(lock, obj);
                        false
                    }
                });
                self.has_wanted.store(!self.wanted.is_empty(), Relaxed);
            });
        }
    }
}

/// One pause's part of the marking.
pub struct GlobalWalk<'a, H, O> {
    world: &'a AllStopped,
    grey: &'a GlobalGrey,
    /// Any heap, for the tables that all of them share.
    heap: &'a Heap,
    host: &'a H,
    owners: &'a O,
    /// The object that is being scanned; none for the roots.
    parent: Cell<Option<Obj>>,
    parent_is_shareable: Cell<bool>,
    roots_hold_weak: Cell<bool>,
    weight: Cell<usize>,
}

impl<'a, H: Host, O: Owners> GlobalWalk<'a, H, O> {
    pub fn new(world: &'a AllStopped, grey: &'a GlobalGrey, heap: &'a Heap, host: &'a H, owners: &'a O) -> Self {
        let (parent, parent_is_shareable, roots_hold_weak, weight) = Default::default();
        Self { world, grey, heap, host, owners, parent, parent_is_shareable, roots_hold_weak, weight }
    }

    /// Begins again, if it had begun.
    pub fn start(&self) {
        let Self { grey, heap, .. } = self;
        if grey.marking.swap(true, Relaxed) {
            grey.work.clear(heap);
            grey.unsettled.clear(heap);
            grey.holders.clear(heap);
            self.owners.for_each(|Tracer { heap, .. }| heap.blocks_in_use().for_each(|id| heap.reached.clear(id)));
        }
    }

    /// Shades what the roots and the unsettled objects hold now.
    pub fn rescan(&self) {
        self.parent.set(None);
        self.parent_is_shareable.set(false);
        self.host.scan_roots(self);
        self.owners.for_each(|owner| owner.grey.anchors.for_each(owner.heap, |obj| self.follow(obj)));
        self.grey.unsettled.drain(self.heap, |obj| self.grey.work.push(obj));
    }

    /// Returns true if nothing is grey any more.
    pub fn drain(&self, budget: Budget) -> bool {
        let (stride, mut bytes) = (if budget == Budget::LEAST { 0 } else { CLOCK_STRIDE }, 0);
        let prepare = |obj| _ = self.is_listed(obj).then(|| self.host.prepare_scan(obj));
        self.grey.work.drain(self.heap, prepare, |obj| {
            self.scan(obj);
            bytes += self.heap.slot_size(obj) as u64;
            self.weight.get() >= stride && {
                self.weight.set(0);
                budget.is_spent(bytes, || self.host.now_ns())
            }
        })
    }

    /// A freed object's block may hold slots of another size by now, one of which has its bit.
    #[inline(always)]
    fn is_listed(&self, obj: Obj) -> bool {
        self.heap.reached.has(obj) && self.heap.slot_at(obj.address()).is_some()
    }

    /// The heap that has an object at `address`.
    #[inline(always)]
    fn find(&self, address: usize) -> Option<(Tracer<'a>, Obj)> {
        let owner = self.owners.owner(self.heap.arena.block_at(address)?)?;
        Some((owner, owner.heap.object_at(address)?))
    }

    #[inline(always)]
    fn scan(&self, obj: Obj) {
        let Self { heap, host, .. } = *self;
        self.weight.update(|weight| weight + OBJECT_WEIGHT);
        if !self.is_listed(obj) {
            return;
        }
        let Some((owner, _)) = self.find(obj.address()) else {
            return heap.reached.word(obj).remove(bit_of(obj));
        };
        // C code may skip the barrier on an object that it has just made.
        let is_new = !heap.old.has(obj) || owner.remembered.fresh.has(obj);
        if is_new || heap.unprotected.has(obj) || host.may_restore_edge(obj) {
            self.grey.unsettled.insert(obj);
        }
        self.parent_is_shareable.set(host.is_shareable(obj));
        if !host.scan_inline(obj, false, &mut &*self) {
            self.parent.set(Some(obj));
            host.scan(obj, self);
        }
    }

    #[inline(always)]
    fn follow(&self, target: Obj) {
        if self.heap.reached.insert(target) {
            self.grey.work.push(target);
        }
        // The host makes some of these edges with no barrier.
        if self.parent_is_shareable.get() && !self.heap.exported.has(target) {
            self.export(target);
        }
    }

    #[cold]
    fn export(&self, obj: Obj) {
        if let Some((owner, obj)) = self.find(obj.address()) {
            owner.export(self.world, obj);
        }
    }

    /// Ends the marking, in the pause in which [`GlobalWalk::drain`] has followed [`GlobalWalk::rescan`] to its end.
    pub fn finish(&self) {
        let Self { grey, heap, host, .. } = *self;
        grey.marking.store(false, Relaxed);
        grey.unsettled.clear(heap);
        grey.wanted.drain(heap, |obj| self.export(obj));
        let verdict = Verdict(heap);
        grey.holders.drain(heap, |holder| {
            if heap.reached.has(holder) && self.find(holder.address()).is_some() {
                host.clear_weak(holder, &verdict);
            }
        });
        if self.roots_hold_weak.get() {
            host.scan_roots(&verdict);
        }
    }
}

impl<H: Host, O: Owners> Visitor for &GlobalWalk<'_, H, O> {
    #[inline(always)]
    fn edge(&mut self, target: Obj) {
        self.follow(target);
    }

    #[inline(always)]
    fn admit(&mut self, words: usize) -> bool {
        self.weight.update(|weight| weight + words);
        true
    }
}

impl<H: Host, O: Owners> Reporter for GlobalWalk<'_, H, O> {
    fn strong(&self, target: Obj) {
        self.weight.update(|weight| weight + 1);
        self.follow(target);
    }

    fn pinned(&self, target: Obj) {
        self.strong(target);
    }

    fn ambiguous(&self, word: usize) {
        if let Some((_, target)) = self.find(word) {
            self.strong(target);
        }
    }

    fn weak(&self, target: Obj) -> bool {
        match self.parent.get() {
            _ if self.heap.reached.has(target) => {}
            Some(parent) => _ = self.grey.holders.insert(parent),
            None => self.roots_hold_weak.set(true),
        }
        true
    }
}

struct Verdict<'a>(&'a Heap);

impl Reporter for Verdict<'_> {
    fn strong(&self, _: Obj) {}
    fn pinned(&self, _: Obj) {}
    fn ambiguous(&self, _: usize) {}

    fn weak(&self, target: Obj) -> bool {
        self.0.reached.has(target)
    }
}
