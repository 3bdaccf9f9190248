//! The mutators, each known by its allocation cache.

use std::cell::Cell;
use std::ptr::NonNull;

use crate::alloc::Cache;
use crate::heap::Heap;
use crate::token::{Guarded, Locked, Stopped};

pub struct Mutators {
    /// It lies at one offset in every heap, where compiled code can find it. It is not `alive` until it is added.
    pub first: Cache,
    /// In order of id. The host points to them, so each is boxed.
    #[allow(clippy::vec_box)]
    others: Guarded<Vec<Box<Cache>>>,
    started: Cell<u64>,
}

impl Mutators {
    pub fn new(first_id: u64) -> Self {
        let mutators = Self { first: Cache::new(first_id), others: Guarded::default(), started: Cell::new(0) };
        mutators.first.alive.set(false);
        mutators
    }

    fn for_each(&self, lock: &Locked, mut visit: impl FnMut(&Cache)) {
        visit(&self.first);
        self.others.read(lock).iter().for_each(|cache| visit(cache));
    }

    /// The cache stays where it is until it is removed.
    pub fn add(&self, lock: &Locked) -> (u64, NonNull<Cache>) {
        let id = self.first.id + self.started.replace(self.started.get() + 1);
        if id == self.first.id {
            self.first.alive.set(true);
            return (id, NonNull::from(&self.first));
        }
        let mut others = self.others.write(lock);
        others.push(Box::new(Cache::new(id)));
        (id, NonNull::from(&**others.last().expect("one was just added")))
    }

    pub fn remove(&self, lock: &Locked, heap: &Heap, id: u64) {
        self.retire(lock, heap, id);
        self.first.alive.update(|alive| alive && id != self.first.id);
        self.others.write(lock).retain(|cache| cache.id != id);
    }

    /// Takes back the blocks of the calling mutator, or of one that has ended.
    pub fn retire(&self, lock: &Locked, heap: &Heap, id: u64) {
        let others = self.others.read(lock);
        match others.binary_search_by_key(&id, |cache| cache.id) {
            Ok(index) => others[index].retire_all(heap),
            Err(_) if id == self.first.id => self.first.retire_all(heap),
            Err(_) => {}
        }
    }

    pub fn retire_all(&self, world: &Stopped, heap: &Heap) {
        self.for_each(world, |cache| cache.retire_all(heap));
    }

    pub fn count(&self, lock: &Locked) -> usize {
        usize::from(self.first.alive.get()) + self.others.read(lock).len()
    }

    pub fn are_several(&self, lock: &Locked) -> bool {
        let needed = if self.first.alive.get() { 0 } else { 1 };
        self.others.read(lock).iter().filter(|cache| cache.alive.get()).nth(needed).is_some()
    }

    /// Slots of a class that the caches hold and have not allocated.
    pub fn unused(&self, lock: &Locked, class: usize) -> u64 {
        let mut slots = 0;
        self.for_each(lock, |cache| slots += cache.unused(class));
        slots
    }

    /// In a forked child, which has no other thread.
    pub fn keep_only(&self, world: &Stopped, heap: &Heap, survivor: u64) {
        self.for_each(world, |cache| cache.alive.set(cache.id == survivor));
        self.retire_all(world, heap);
    }
}
