//! Proofs of what a caller holds. A function that needs the heap lock, or the world stopped, takes one of these.
//!
//! The host's gate makes a [`Locked`] or a [`Safepoint`], and only a safepoint can be turned into a [`Stopped`]. Each
//! is lent for as long as its claim is true, and none can be sent to another thread.

use std::cell::{Ref, RefCell, RefMut};
use std::marker::PhantomData;
use std::ops::Deref;

/// This thread holds the heap lock. Other mutators may be running, and allocating from their own caches.
pub struct Locked(PhantomData<*const ()>);

impl Locked {
    /// # Safety
    /// This thread holds the heap lock for as long as the result exists.
    pub unsafe fn assume() -> Self {
        Self(PhantomData)
    }
}

/// This thread holds the heap lock and has saved its roots, so it can stop the world.
pub struct Safepoint {
    lock: Locked,
    allows_automatic_pause: bool,
}

impl Safepoint {
    /// # Safety
    /// As for [`Locked::assume`]; and the host can find all of this thread's roots.
    pub unsafe fn assume(allows_automatic_pause: bool) -> Self {
        // SAFETY: the caller holds the lock.
        Self { lock: unsafe { Locked::assume() }, allows_automatic_pause }
    }

    /// If not, only a pause that the program has asked for may start here, and other work stays owed.
    pub fn allows_automatic_pause(&self) -> bool {
        self.allows_automatic_pause
    }
}

/// This thread holds the heap lock, and every other mutator is stopped where the host can find its roots.
pub struct Stopped(Locked);

impl Stopped {
    /// # Safety
    /// That is so for as long as the result exists.
    pub unsafe fn assume() -> Self {
        // SAFETY: the caller holds the lock.
        Self(unsafe { Locked::assume() })
    }
}

/// The mutators of every heap are stopped, so this thread may act for any of them.
pub struct AllStopped(Stopped);

impl AllStopped {
    /// # Safety
    /// That is so for as long as the result exists.
    pub unsafe fn assume() -> Self {
        // SAFETY: it is so of each heap.
        Self(unsafe { Stopped::assume() })
    }
}

impl Deref for AllStopped {
    type Target = Stopped;

    fn deref(&self) -> &Stopped {
        &self.0
    }
}

impl Deref for Safepoint {
    type Target = Locked;

    fn deref(&self) -> &Locked {
        &self.lock
    }
}

impl Deref for Stopped {
    type Target = Locked;

    fn deref(&self) -> &Locked {
        &self.0
    }
}

/// State that the heap lock guards. It is never borrowed across a call to the host, which may call back.
#[derive(Default)]
pub struct Guarded<T>(RefCell<T>);

impl<T> Guarded<T> {
    pub fn new(value: T) -> Self {
        Self(RefCell::new(value))
    }

    #[inline]
    pub fn read<'a>(&'a self, _: &'a Locked) -> Ref<'a, T> {
        self.0.borrow()
    }

    #[inline]
    pub fn write<'a>(&'a self, _: &'a Locked) -> RefMut<'a, T> {
        self.0.borrow_mut()
    }

    /// For a crash report, which cannot wait for the lock. `None` if a change was under way.
    pub fn salvage(&self) -> Option<Ref<'_, T>> {
        self.0.try_borrow().ok()
    }
}
