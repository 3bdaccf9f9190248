//! The blocks that belong to no heap.
//!
//! Heaps come and go, and shrink together after a global major. Passing their blocks on through the system would cost a
//! fault for each page, so some wait here as they are. Those are *pooled*.

use crate::units::{BlockId, MAX_CLASSES};

/// A sparse block can go only to its own size class, since clearing another's headers would touch all of its pages.
#[derive(Clone, Copy)]
pub enum Shelf {
    Released,
    Filled,
    Sparse { class: usize },
}

#[derive(Default)]
pub struct Vacant {
    released: Vec<BlockId>,
    filled: Vec<BlockId>,
    sparse: [Vec<BlockId>; MAX_CLASSES],
    /// The fewest that have been pooled since [`Vacant::restart_window`].
    fewest_pooled: usize,
}

impl Vacant {
    fn shelf(&mut self, shelf: Shelf) -> &mut Vec<BlockId> {
        match shelf {
            Shelf::Released => &mut self.released,
            Shelf::Filled => &mut self.filled,
            Shelf::Sparse { class } => &mut self.sparse[class],
        }
    }

    /// Returns false if there is no memory to list it.
    pub fn put(&mut self, shelf: Shelf, block: BlockId) -> bool {
        let blocks = self.shelf(shelf);
        blocks.try_reserve(1).map(|()| blocks.push(block)).is_ok()
    }

    /// A block from `shelf`, or else a released one.
    pub fn take(&mut self, shelf: Shelf) -> Option<BlockId> {
        let block = self.shelf(shelf).pop().or_else(|| self.released.pop());
        self.fewest_pooled = self.fewest_pooled.min(self.pooled());
        block
    }

    /// Any pooled block, if there are more than `kept`.
    pub fn take_pooled(&mut self, kept: usize) -> Option<BlockId> {
        (self.pooled() > kept).then(|| self.filled.pop().or_else(|| self.sparse.iter_mut().find_map(Vec::pop)))?
    }

    /// Returns how many pooled blocks have not been here throughout the last window. The caller takes the rest.
    pub fn restart_window(&mut self) -> usize {
        self.fewest_pooled = self.pooled().saturating_sub(self.fewest_pooled);
        self.fewest_pooled
    }

    pub fn filled(&self) -> usize {
        self.filled.len()
    }

    pub fn pooled(&self) -> usize {
        self.filled.len() + self.sparse.iter().map(Vec::len).sum::<usize>()
    }
}
