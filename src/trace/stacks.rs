//! Spares minors the stacks that have not run.
//!
//! A stack has no write barrier. But the host can seal one that is suspended, and running it breaks the seal. While
//! that holds, the stack's edges are those that its last scan found. So a minor need only poll an old one, and follow
//! those of its edges that led to young objects. A stack is thus scanned once for each time that it runs.
//!
//! Only a scan that follows young edges may seal, so a slice does not. That is all that a sliced major needs. Marking a
//! stack has it scanned, and if it runs afterwards the next minor finds the seal broken, and shades what it holds.

use std::cell::{Ref, RefCell, RefMut};
use std::collections::HashMap;

use crate::heap::{Arena, Bitmap, Heap, ObjectSet};
use crate::host::Host;
use crate::units::Obj;

/// The list of young edges keeps room for this many, however few it has had.
const KEPT_EDGES: usize = 1024;

pub struct Stacks {
    /// Old stacks that were sealed when they were last scanned.
    pub idle: ObjectSet,
    /// Those that a minor has skipped since.
    skipped: Bitmap,
    /// Each idle stack with each young object that it refers to. Every minor follows an edge or drops it, so the young
    /// object always exists.
    young_edges: RefCell<Vec<(Obj, Obj)>>,
    /// For the verifier: the ambiguous words of idle stacks, as it first found them.
    words: RefCell<HashMap<Obj, Vec<usize>>>,
}

impl Stacks {
    pub(super) fn new(arena: &Arena) -> Self {
        Self {
            idle: ObjectSet::new(arena),
            skipped: arena.table(true),
            young_edges: RefCell::default(),
            words: RefCell::default(),
        }
    }

    pub fn young_edges(&self) -> Ref<'_, Vec<(Obj, Obj)>> {
        self.young_edges.borrow()
    }

    /// Forgets the stacks that have run, and returns how many were idle before.
    pub(super) fn poll<H: Host>(&self, heap: &Heap, host: &H) -> u64 {
        let mut polled = 0;
        let prepare = |stack| {
            host.prepare_poll(stack);
            true
        };
        self.idle.for_each_prepared(heap, prepare, |stack| {
            polled += 1;
            if host.is_sealed(stack) {
                self.skipped.insert(stack);
            } else {
                self.idle.remove(stack);
                self.forget_words(stack);
            }
        });
        polled
    }

    /// Visits the young children of the stacks that are still idle. `follow` returns whether one stays young.
    pub(super) fn follow_young_edges(&self, mut follow: impl FnMut(Obj) -> bool) {
        let mut edges = self.young_edges.take();
        edges.shrink_to(KEPT_EDGES.max(4 * edges.len()));
        edges.retain(|&(stack, child)| self.idle.has(stack) && follow(child));
        self.young_edges.replace(edges);
    }

    /// If there is no memory for it, the edge is left out, and the stack does not become idle.
    pub(super) fn list_young_edge(&self, stack: Obj, child: Obj) {
        let mut edges = self.young_edges.borrow_mut();
        if edges.try_reserve(1).is_ok() {
            edges.push((stack, child));
        }
    }

    /// A listed edge may have gone since, as sealing takes one away. So a marking that did not follow these must say
    /// which children it has kept.
    pub(super) fn retain_young_edges(&self, is_kept: impl Fn(Obj) -> bool) {
        self.young_edges.borrow_mut().retain(|&(_, child)| is_kept(child));
    }

    /// Keeps the first `count`.
    pub(super) fn truncate_young_edges(&self, count: usize) {
        self.young_edges.borrow_mut().truncate(count);
    }

    pub(super) fn was_skipped(&self, stack: Obj) -> bool {
        self.skipped.has(stack)
    }

    /// `stack` has just been scanned. It is `settled` if it is old, and all of its young edges are listed. Returns
    /// whether it is idle now.
    pub(super) fn scanned<H: Host>(&self, host: &H, stack: Obj, settled: bool) -> bool {
        self.forget(stack);
        host.seal(stack) && settled && self.idle.insert(stack)
    }

    pub(super) fn retain(&self, heap: &Heap, keep: impl Fn(Obj) -> bool) {
        self.idle.retain(heap, |stack| {
            let kept = keep(stack);
            if !kept {
                self.forget(stack);
            }
            kept
        });
    }

    pub(super) fn forget(&self, stack: Obj) {
        self.idle.remove(stack);
        self.skipped.remove(stack);
        self.forget_words(stack);
    }

    fn forget_words(&self, stack: Obj) {
        let mut words = self.words.borrow_mut();
        if !words.is_empty() {
            words.remove(&stack);
        }
    }

    /// The words that an idle stack had when this was first asked, which are `now` if that is now. They are sorted.
    pub fn first_words(&self, stack: Obj, now: &[usize]) -> RefMut<'_, Vec<usize>> {
        RefMut::map(self.words.borrow_mut(), |words| {
            words.entry(stack).or_insert_with(|| {
                let mut sorted = now.to_vec();
                sorted.sort_unstable();
                sorted
            })
        })
    }
}
