//! Spares minors the stacks that have not run.
//!
//! A stack has no write barrier. But the host can seal one that is suspended, and running it breaks the seal. While
//! that holds, the stack is as good as a protected object that nobody has written to. So a minor need only poll an old
//! one that had no young edge when it was sealed.
//!
//! Only a scan that follows young edges may seal, so a slice does not. That is all that a sliced major needs. Marking a
//! stack has it scanned, and if it runs afterwards the next minor finds the seal broken, and shades what it holds.

use std::cell::{RefCell, RefMut};
use std::collections::HashMap;

use crate::heap::{Arena, Heap, ObjectSet};
use crate::host::Host;
use crate::units::Obj;

pub struct Stacks {
    /// Old stacks that had no young edge when they were last scanned, and were sealed then.
    pub idle: ObjectSet,
    /// For the verifier: the ambiguous words of idle stacks, as it first found them.
    words: RefCell<HashMap<Obj, Vec<usize>>>,
}

impl Stacks {
    pub(super) fn new(arena: &Arena) -> Self {
        Self { idle: ObjectSet::new(arena), words: RefCell::default() }
    }

    /// Forgets the stacks that have run.
    pub(super) fn poll<H: Host>(&self, heap: &Heap, host: &H) {
        self.retain(heap, |stack| host.is_sealed(stack));
    }

    /// `stack` has just been scanned. It is `settled` if it is old, and so is all that it refers to.
    pub(super) fn scanned<H: Host>(&self, host: &H, stack: Obj, settled: bool) {
        self.forget(stack);
        if host.seal(stack) && settled {
            self.idle.insert(stack);
        }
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
