//! The mark loop. An edge costs bitmap tests only; its target is not read until a prefetch has had time to land.

use std::cell::{Cell, RefCell};

use super::Tracer;
use super::held::WIDE_TO_HOLD;
use super::scope::{OneHeap, Scope};
use super::tables::TableWalk;
use super::worklist::WorkList;
use crate::heap::{Bitmap, Heap};
use crate::host::{Host, Reporter, Visitor};
use crate::policy::Tenure;
use crate::units::Obj;

/// Scanning an object costs about as much as this many of a container's words.
pub const OBJECT_WEIGHT: usize = 8;
/// An edge that the host reports costs about as much as this many of a container's words.
const REPORTED_WEIGHT: usize = 2;
/// Following the edges in more words than this could overrun a slice.
const WIDE: usize = 4096;
/// An old object of this weight is rescanned mostly for what did not change in it.
const RECURRING: usize = 1024;
/// A word of a stack that repeats one of this many objects before it is not listed again.
const REPEATS: usize = 32;

/// The time that went to recurring work, and the part of that which went to idle stacks.
pub struct Shares {
    pub recurring_ns: u64,
    pub idle_ns: u64,
}

/// With `YOUNG` it follows edges to young objects, as a minor does. With `SHADE` it marks for the major whose grey
/// set its tracer has.
pub struct Walk<'a, H, const YOUNG: bool, const SHADE: bool, S = OneHeap> {
    scope: S,
    tracer: Tracer<'a>,
    heap: &'a Heap,
    host: &'a H,
    old: Bitmap,
    seen: Bitmap,
    marked: Bitmap,
    /// Where newly marked old objects go.
    grey: &'a WorkList,
    /// A young object is old enough to be promoted if its bit is set here.
    ripe: Cell<Bitmap>,
    promotes_unprotected: Cell<bool>,
    pub pinning: bool,

    /// The object that the host is scanning; none for the roots.
    parent: Cell<Option<Obj>>,
    parent_is_old: Cell<bool>,
    /// The parent's edges to objects that will still be young after this collection.
    young_edges: Cell<usize>,
    /// Work done, in words.
    pub weight: Cell<usize>,
    /// The part of it that the next minor would do again, however few objects were allocated meanwhile.
    recurring_weight: Cell<usize>,
    /// The part of that which went to stacks that had not run, and would have been skipped if all were old.
    idle_weight: Cell<usize>,
    pub stacks_scanned: Cell<u64>,
    /// The parent, while it is a stack that may become idle; and what its machine stack points to.
    resting_stack: Cell<Option<Obj>>,
    stack_targets: RefCell<Vec<Obj>>,
    /// Whether the inline scan that has just failed was refused for its size.
    too_wide: Cell<bool>,
}

impl<'a, H: Host, const YOUNG: bool, const SHADE: bool> Walk<'a, H, YOUNG, SHADE> {
    pub fn new(tracer: Tracer<'a>, host: &'a H, grey: &'a WorkList, tenure: Tenure) -> Self {
        Self::within(OneHeap, tracer, host, grey, tenure)
    }
}

impl<'a, H: Host, const YOUNG: bool, const SHADE: bool, S: Scope> Walk<'a, H, YOUNG, SHADE, S> {
    pub fn within(scope: S, tracer: Tracer<'a>, host: &'a H, grey: &'a WorkList, tenure: Tenure) -> Self {
        let heap = tracer.heap;
        let walk = Self {
            scope,
            tracer,
            heap,
            host,
            old: heap.old,
            seen: heap.seen,
            marked: tracer.grey.marks,
            grey,
            ripe: Cell::new(heap.old),
            promotes_unprotected: Cell::new(false),
            pinning: false,
            parent: Cell::new(None),
            parent_is_old: Cell::new(false),
            young_edges: Cell::new(0),
            weight: Cell::new(0),
            recurring_weight: Cell::new(0),
            idle_weight: Cell::new(0),
            stacks_scanned: Cell::new(0),
            resting_stack: Cell::new(None),
            stack_targets: RefCell::default(),
            too_wide: Cell::new(false),
        };
        walk.set_tenure(tenure);
        walk
    }

    pub fn set_tenure(&self, tenure: Tenure) {
        // When the test is made, a young object has `seen` set and `old` clear.
        self.ripe.set(match tenure {
            Tenure::Never => self.heap.old,
            Tenure::Third => self.heap.elder,
            Tenure::Second => self.heap.aged,
            Tenure::First | Tenure::Everything => self.heap.seen,
        });
        self.promotes_unprotected.set(tenure == Tenure::Everything);
    }

    /// Given the time taken since the last call, estimates where it went.
    pub fn take_shares(&self, ns: u64) -> Shares {
        let all = self.weight.take().max(1);
        let share = |weight: &Cell<usize>| ((ns as f64 * weight.take() as f64 / all as f64) as u64).min(ns);
        Shares { recurring_ns: share(&self.recurring_weight), idle_ns: share(&self.idle_weight) }
    }

    /// The same, for time that `other` has had a part of.
    pub fn take_shares_with(&self, other: &Walk<H, YOUNG, false>, ns: u64) -> Shares {
        self.weight.update(|weight| weight + other.weight.take());
        self.idle_weight.update(|weight| weight + other.idle_weight.take());
        self.recurring_weight.update(|weight| weight + other.recurring_weight.take());
        self.take_shares(ns)
    }

    #[inline(always)]
    fn is_remote(&self, obj: Obj) -> bool {
        H::HAS_LOCAL_HEAPS && !S::IS_GLOBAL && self.heap.is_remote(obj)
    }

    /// Whether it is for the major, and not for a minor, to find `obj` alive.
    #[inline(always)]
    fn is_majors(&self, obj: Obj) -> bool {
        S::IS_GLOBAL || self.old.has(obj)
    }

    #[inline(always)]
    fn follow(&self, target: Obj) {
        self.scope.note_edge(target);
        // Most edges lead to a class, or to something else that is marked already.
        if SHADE && self.marked.has(target) {
            return;
        }
        if self.is_majors(target) {
            if SHADE && !self.is_remote(target) && self.marked.insert(target) {
                self.grey.push(target);
            }
        } else if YOUNG && !self.is_remote(target) {
            if self.seen.insert(target) {
                self.tracer.marker.work.push(target);
                if self.ripe.get().has(target) && self.promote(target) {
                    return;
                }
            }
            self.young_edges.update(|edges| edges + 1);
        }
    }

    /// An old unprotected object is a root of every minor until the next major. So one is promoted only where it
    /// would otherwise keep an old parent remembered, or if it is a stack that has not run since it was last scanned.
    #[inline(always)]
    fn promote(&self, obj: Obj) -> bool {
        if self.heap.unprotected.has(obj) {
            if !self.parent_is_old.get() && !self.promotes_unprotected.get() && !self.host.is_clean(obj) {
                return false;
            }
            self.tracer.remembered.add_unprotected(obj);
        }
        self.old.insert(obj);
        if SHADE || self.tracer.grey.is_marking() {
            self.marked.insert(obj);
        }
        true
    }

    /// Follows an edge that comes from no object.
    pub fn root(&self, target: Obj) {
        self.parent_is_old.set(false);
        self.follow(target);
    }

    /// Follows an edge that another heap may have, and that nobody would update.
    pub fn exported_root(&self, target: Obj) {
        self.parent_is_old.set(false);
        self.pinned(target);
    }

    /// Follows an edge of an idle stack. Returns whether its target stays young.
    pub fn idle_stack_edge(&self, target: Obj) -> bool {
        self.table_edge(Some(target));
        !self.old.has(target)
    }

    pub fn roots(&self) {
        self.parent.set(None);
        self.parent_is_old.set(false);
        self.host.scan_roots(self);
    }

    #[inline(always)]
    pub fn scan(&self, obj: Obj) {
        let before = self.weight.get();
        self.weight.set(before + OBJECT_WEIGHT);
        if !self.scope.begin_scan(obj) {
            return;
        }
        if YOUNG {
            self.parent_is_old.set(self.old.has(obj));
            self.young_edges.set(0);
        }
        if !self.host.scan_inline(obj, self.pinning, &mut &*self) {
            // A table's own heap could free it between two slices of a global major.
            let adopt = || !S::IS_GLOBAL && self.tracer.grey.tables.adopt(self.host, obj);
            let postponed = !YOUNG && ((self.too_wide.take() && self.postpone_edges(obj)) || adopt());
            if !postponed {
                self.scan_by_host(obj);
            }
        }
        if YOUNG && self.parent_is_old.get() {
            if self.young_edges.get() > 0 {
                self.tracer.keep_young_edges(self.host, obj, self.young_edges.get());
            } else if self.weight.get() - before >= WIDE_TO_HOLD && !self.seen.has(obj) && !self.host.is_code(obj) {
                self.tracer.remembered.held.found_quiet(obj, self.tracer.remembered.may_log.get());
            }
        }
    }

    #[inline(always)]
    fn scan_by_host(&self, obj: Obj) {
        let before = self.weight.get();
        let unprotected = YOUNG && self.heap.unprotected.has(obj);
        self.parent.set(Some(obj));
        if !YOUNG
            && self.tracer.remembered.stacks.idle.has(obj)
            && let Some(Tracer { heap, remembered, .. }) = self.scope.owner(self.tracer, obj.block())
        {
            remembered.stacks.poll_one(heap, self.host, &remembered.held, obj);
        }
        if unprotected && self.host.is_stack(obj) {
            self.scan_stack(obj);
        } else if YOUNG && self.parent_is_old.get() && self.host.is_code(obj) && self.tracer.remembered.may_log.get() {
            self.host.scan(obj, &LogAsScanned(self));
        } else {
            self.host.scan(obj, self);
        }
        let weight = self.weight.get() - before;
        if unprotected || (YOUNG && weight >= RECURRING && self.parent_is_old.get()) {
            self.recurring_weight.update(|recurring| recurring + OBJECT_WEIGHT + weight);
        }
    }

    #[inline(never)]
    fn scan_stack(&self, stack: Obj) {
        let stacks = &self.tracer.remembered.stacks;
        let (before, earlier_edges) = (self.weight.get(), stacks.young_edges().len());
        let had_not_run = self.host.is_clean(stack);
        self.resting_stack.set(Some(stack).filter(|_| self.host.mark_clean(stack) && self.parent_is_old.get()));
        self.host.scan(stack, self);

        let weight = OBJECT_WEIGHT + self.weight.get() - before;
        self.stacks_scanned.update(|stacks| stacks + 1);
        if had_not_run {
            self.idle_weight.update(|idle| idle + weight);
        }
        // A young weak edge is counted but never listed, so a stack that has one cannot become idle.
        let is_listed = stacks.young_edges().len() - earlier_edges == self.young_edges.get();
        let may_rest = self.resting_stack.take().is_some() && is_listed;
        stacks.wake(self.heap, &self.tracer.remembered.held, stack);
        let targets = self.stack_targets.take();
        if let Err(targets) = if may_rest { stacks.make_idle(stack, targets) } else { Err(targets) } {
            stacks.truncate_young_edges(earlier_edges);
            targets.into_iter().for_each(|obj| self.tracer.remembered.held.note(obj));
        }
    }

    /// A word of a stack that may become idle.
    #[inline(never)]
    fn resting_word(&self, word: usize) {
        let Some(target) = self.heap.object_at(word) else { return };
        self.pinned(target);
        let mut targets = self.stack_targets.borrow_mut();
        if targets.try_reserve(1).is_err() {
            self.resting_stack.set(None);
            self.tracer.remembered.held.note(target);
        } else if !targets.iter().rev().take(REPEATS).any(|&listed| listed == target) {
            targets.push(target);
        }
    }

    #[inline(never)]
    fn postpone_edges(&self, obj: Obj) -> bool {
        self.host.scan_inline(obj, false, &mut Postpone(self))
    }

    /// Scans until `list` is empty and returns true, or until `enough`, which is told of each object scanned.
    #[inline(always)]
    pub fn drain(&self, list: &WorkList, mut enough: impl FnMut(Obj) -> bool) -> bool {
        list.drain(
            self.heap,
            |obj| self.host.prepare_scan(obj),
            #[inline(always)]
            |obj| {
                self.scan(obj);
                enough(obj)
            },
        )
    }

    /// Scans everything that is waiting for this pause, and returns how many objects that was.
    #[inline(never)]
    pub fn drain_work(&self) -> u64 {
        let mut scanned = 0;
        self.drain(&self.tracer.marker.work, |_| {
            scanned += 1;
            false
        });
        scanned
    }
}

impl<H: Host, const YOUNG: bool, const SHADE: bool, S: Scope> Visitor for &Walk<'_, H, YOUNG, SHADE, S> {
    #[inline(always)]
    fn edge(&mut self, target: Obj) {
        self.follow(target);
    }

    #[inline(always)]
    fn admit(&mut self, words: usize) -> bool {
        self.weight.update(|weight| weight + words);
        if YOUNG && words >= RECURRING && self.parent_is_old.get() {
            self.recurring_weight.update(|recurring| recurring + words);
        } else if !YOUNG && words >= WIDE {
            self.too_wide.set(true);
            return false;
        }
        true
    }
}

/// Logs the children that stay young, so that their parent need not be scanned again for them.
struct LogAsScanned<'a, W>(&'a W);

impl<H: Host, const YOUNG: bool, const SHADE: bool, S: Scope> LogAsScanned<'_, Walk<'_, H, YOUNG, SHADE, S>> {
    #[inline(always)]
    fn log_if_young(&self, target: Obj, follow: impl FnOnce()) {
        let before = self.0.young_edges.get();
        follow();
        if self.0.young_edges.replace(before) != before {
            self.0.tracer.remembered.logged.insert(target);
        }
    }
}

impl<H: Host, const YOUNG: bool, const SHADE: bool, S: Scope> Reporter
    for LogAsScanned<'_, Walk<'_, H, YOUNG, SHADE, S>>
{
    fn strong(&self, target: Obj) {
        self.log_if_young(target, || self.0.strong(target));
    }

    fn pinned(&self, target: Obj) {
        self.log_if_young(target, || self.0.pinned(target));
    }

    fn ambiguous(&self, word: usize) {
        self.0.ambiguous(word);
    }

    fn weak(&self, target: Obj) -> bool {
        self.0.weak(target)
    }
}

/// Lists edges for later slices to follow. That touches one bitmap, where following them touches three in turn.
struct Postpone<'a, W>(&'a W);

impl<H: Host, const YOUNG: bool, const SHADE: bool, S: Scope> Visitor for Postpone<'_, Walk<'_, H, YOUNG, SHADE, S>> {
    #[inline(always)]
    fn edge(&mut self, target: Obj) {
        self.0.scope.note_edge(target);
        if !self.0.is_remote(target) {
            self.0.tracer.grey.unexamined.insert(target);
        }
    }
}

impl<H: Host, const YOUNG: bool, const SHADE: bool, S: Scope> TableWalk for Walk<'_, H, YOUNG, SHADE, S> {
    #[inline]
    fn table_edge(&self, strong: Option<Obj>) {
        self.weight.update(|weight| weight + REPORTED_WEIGHT);
        if let Some(target) = strong {
            self.parent_is_old.set(true);
            self.follow(target);
        }
    }

    fn as_recurring(&self, work: impl FnOnce()) {
        let before = self.weight.get();
        work();
        self.recurring_weight.update(|recurring| recurring + self.weight.get() - before);
    }
}

impl<H: Host, const YOUNG: bool, const SHADE: bool, S: Scope> Reporter for Walk<'_, H, YOUNG, SHADE, S> {
    fn strong(&self, target: Obj) {
        self.weight.update(|weight| weight + REPORTED_WEIGHT);
        self.follow(target);
        if YOUNG
            && let Some(stack) = self.resting_stack.get()
            && !self.old.has(target)
            && !self.is_remote(target)
        {
            self.tracer.remembered.stacks.list_young_edge(stack, target);
        }
    }

    fn pinned(&self, target: Obj) {
        if self.pinning && !self.is_remote(target) {
            self.heap.pinned.insert(target);
        }
        self.strong(target);
    }

    fn ambiguous(&self, word: usize) {
        self.weight.update(|weight| weight + REPORTED_WEIGHT);
        if YOUNG && self.resting_stack.get().is_some() {
            return self.resting_word(word);
        }
        // Deep stacks mostly repeat a few old objects, which the bitmaps alone can show to need nothing more.
        // A global major may yet have to export them.
        let Some(granule) = self.heap.granule_at(word) else { return };
        let Some(Tracer { heap, remembered, .. }) = self.scope.owner(self.tracer, granule.block()) else { return };
        let held = &remembered.held;
        let settled = if SHADE { self.marked.has(granule) } else { self.old.has(granule) };
        if settled && !self.pinning && !S::IS_GLOBAL && held.objects.has(granule) {
            return;
        }
        let Some(target) = heap.object_at(word) else { return };
        self.pinned(target);
        if YOUNG || self.old.has(target) {
            held.note(target);
        }
    }

    /// Nothing is known to be dead yet, so this only notes who must be asked again.
    fn weak(&self, target: Obj) -> bool {
        self.weight.update(|weight| weight + REPORTED_WEIGHT);
        if self.is_remote(target) {
            return true;
        }
        let (young, parent) = (!self.is_majors(target), self.parent.get());
        if young && YOUNG {
            self.young_edges.update(|edges| edges + 1);
        }
        let in_doubt = if young { YOUNG && !self.seen.has(target) } else { SHADE && !self.marked.has(target) };
        match parent {
            _ if !in_doubt => {}
            Some(parent) if !young && self.is_majors(parent) => _ = self.tracer.grey.holders.insert(parent),
            Some(parent) => _ = self.tracer.marker.holders.insert(parent),
            None => self.tracer.marker.roots_hold_weak.set(true),
        }
        true
    }
}
