//! A queue that keeps only its newest items.

use std::collections::VecDeque;

/// Appends `item`, dropping the oldest if there are `limit` already or no memory for more.
pub(super) fn push<T>(ring: &mut VecDeque<T>, limit: usize, item: T) {
    if (ring.len() >= limit || ring.try_reserve(1).is_err()) && ring.pop_front().is_none() {
        return;
    }
    ring.push_back(item);
}
