//! The mutators, each known by its allocation cache.

use std::cell::Cell;
use std::ptr::NonNull;

use crate::alloc::Cache;
use crate::heap::Heap;
use crate::token::{Guarded, Locked, Stopped};

#[derive(Default)]
pub struct Mutators {
    /// In order of id. The host points to them, so each is boxed.
    #[allow(clippy::vec_box)]
    caches: Guarded<Vec<Box<Cache>>>,
    started: Cell<u64>,
}

impl Mutators {
    /// The cache stays where it is until it is removed.
    pub fn add(&self, lock: &Locked) -> (u64, NonNull<Cache>) {
        self.started.update(|count| count + 1);
        let mut caches = self.caches.write(lock);
        caches.push(Box::new(Cache::new(self.started.get())));
        (self.started.get(), NonNull::from(&**caches.last().expect("one was just added")))
    }

    pub fn remove(&self, lock: &Locked, heap: &Heap, id: u64) {
        self.retire(lock, heap, id);
        self.caches.write(lock).retain(|cache| cache.id != id);
    }

    /// Takes back the blocks of the calling mutator, or of one that has ended.
    pub fn retire(&self, lock: &Locked, heap: &Heap, id: u64) {
        let caches = self.caches.read(lock);
        if let Ok(index) = caches.binary_search_by_key(&id, |cache| cache.id) {
            caches[index].retire_all(heap);
        }
    }

    pub fn retire_all(&self, world: &Stopped, heap: &Heap) {
        self.caches.read(world).iter().for_each(|cache| cache.retire_all(heap));
    }

    pub fn count(&self, lock: &Locked) -> usize {
        self.caches.read(lock).len()
    }

    pub fn are_several(&self, lock: &Locked) -> bool {
        self.caches.read(lock).iter().filter(|cache| cache.alive.get()).nth(1).is_some()
    }

    /// Slots of a class that the caches hold and have not allocated.
    pub fn unused(&self, lock: &Locked, class: usize) -> u64 {
        self.caches.read(lock).iter().map(|cache| cache.unused(class)).sum()
    }

    /// In a forked child, which has no other thread.
    pub fn keep_only(&self, world: &Stopped, heap: &Heap, survivor: u64) {
        self.caches.read(world).iter().for_each(|cache| cache.alive.set(cache.id == survivor));
        self.retire_all(world, heap);
    }
}
