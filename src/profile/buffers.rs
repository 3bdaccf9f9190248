//! The addresses of the sampled buffers that have not been freed. Any thread may use it, with no lock.
//!
//! An address can be in only one bucket. Most buckets are empty, which one byte tells, so most frees read nothing else.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU8, AtomicU64, AtomicUsize};

use crate::units::bits;

/// Four times as many places as there may be samples, so that a bucket is hardly ever full.
const BUCKET_BITS: u32 = 12;
const WAYS: usize = u8::BITS as usize;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ticket {
    /// A sample's number.
    Numbered(u64),
    /// The size of a buffer that was picked where the heap lock could not be taken.
    Unrecorded(u64),
}

impl Ticket {
    fn pack(self) -> u64 {
        match self {
            Self::Numbered(number) => number << 1,
            Self::Unrecorded(bytes) => bytes << 1 | 1,
        }
    }

    fn unpack(word: u64) -> Self {
        if word & 1 == 0 { Self::Numbered(word >> 1) } else { Self::Unrecorded(word >> 1) }
    }
}

#[derive(Default)]
struct Place {
    /// Zero while the place is free, or is being filled.
    address: AtomicUsize,
    ticket: AtomicU64,
}

pub struct WatchedBuffers {
    /// For each bucket, a bit for each place that is taken.
    taken: Box<[AtomicU8]>,
    buckets: Box<[[Place; WAYS]]>,
}

impl Default for WatchedBuffers {
    fn default() -> Self {
        let count = 0..1 << BUCKET_BITS;
        Self { taken: count.clone().map(|_| 0.into()).collect(), buckets: count.map(|_| Default::default()).collect() }
    }
}

#[inline]
fn bucket_of(address: usize) -> usize {
    address.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (usize::BITS - BUCKET_BITS)
}

impl WatchedBuffers {
    /// The buffer goes unwatched if its bucket is full.
    pub fn watch(&self, address: usize, ticket: Ticket) {
        let bucket = bucket_of(address);
        let take_lowest = |taken: u8| Some(taken | taken.checked_add(1)?);
        if let Ok(before) = self.taken[bucket].fetch_update(Acquire, Relaxed, take_lowest) {
            let place = &self.buckets[bucket][before.trailing_ones() as usize];
            place.ticket.store(ticket.pack(), Relaxed);
            place.address.store(address, Release);
        }
    }

    #[inline]
    pub fn forget(&self, address: usize) {
        let bucket = bucket_of(address);
        for way in bits(self.taken[bucket].load(Relaxed).into()) {
            if self.buckets[bucket][way].address.load(Relaxed) == address && address != 0 {
                self.vacate(bucket, way, address);
            }
        }
    }

    fn vacate(&self, bucket: usize, way: usize, address: usize) {
        if self.buckets[bucket][way].address.compare_exchange(address, 0, Relaxed, Relaxed).is_ok() {
            self.taken[bucket].fetch_and(!(1 << way), Release);
        }
    }

    /// Gives each buffer the ticket that `review` returns for it, or forgets it.
    pub fn review(&self, mut review: impl FnMut(usize, Ticket) -> Option<Ticket>) {
        for (bucket, taken) in self.taken.iter().enumerate() {
            for way in bits(taken.load(Relaxed).into()) {
                let place = &self.buckets[bucket][way];
                let (address @ 1.., word) = (place.address.load(Acquire), place.ticket.load(Relaxed)) else { continue };
                match review(address, Ticket::unpack(word)) {
                    Some(ticket) => _ = place.ticket.compare_exchange(word, ticket.pack(), Relaxed, Relaxed),
                    None => self.vacate(bucket, way, address),
                }
            }
        }
    }
}
