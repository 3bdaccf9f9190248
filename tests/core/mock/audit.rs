//! Compares the heap with the model. It runs at the end of every pause in which a marking ended.
//!
//! It asks for more than that reachable objects survive: no survivor, reachable or not, may refer to a dead object,
//! since a heap walk or a stale word can bring any survivor back.

use tally::collector::Page;

use super::graph::{Edge, Id, State};
use super::host::Mock;
use super::slot;

impl Mock {
    pub(super) fn note_deaths(&self) {
        let gc = self.gc();
        self.graph.live.borrow_mut().retain(|&id| {
            let node = self.graph.node(id);
            if gc.heap.is_garbage(node.obj.get()) {
                node.state.set(State::Dead);
            }
            node.state.get() == State::Live
        });
    }

    pub fn audit(&self) {
        let (gc, graph) = (self.gc(), &self.graph);
        let check = |parent: Option<Id>, edge: Edge| {
            let target = graph.node(edge.id);
            assert_eq!(target.state.get(), State::Live, "{parent:?} still has {edge:?}");
            assert_eq!(target.obj.get(), edge.obj, "{parent:?} has {edge:?}, but its target has moved");
        };
        graph.root_edges().into_iter().for_each(|edge| check(None, edge));
        for &id in graph.live.borrow().iter() {
            let node = graph.node(id);
            let obj = node.obj.get();
            assert!(node.is_intact(), "{id:?} has been overwritten");
            assert_eq!(gc.heap.object_at(obj.address()), Some(obj), "{id:?} is no longer an object");
            assert_eq!(gc.heap.unprotected.has(obj), !node.protected.get(), "{id:?} has changed its protection");
            node.edges().for_each(|edge| check(Some(id), edge));
        }
        for id in self.cleared.take() {
            assert_ne!(graph.node(id).state.get(), State::Live, "a weak edge to {id:?} was cleared");
        }
        for &id in self.zombies.borrow().iter() {
            assert_eq!(graph.node(id).obj.get().header(), slot::ZOMBIE, "{id:?} lost its slot before its finalizer");
        }
    }

    /// Reads a page as a heap walker would. Returns its objects of the model, and the bytes of all of its used slots.
    pub fn read_page(&self, page: Page) -> (Vec<Id>, u64) {
        let used = || (page.start..page.end).step_by(page.slot_size).map(slot::at).filter(|obj| obj.header() != 0);
        let nodes = used().filter(|&obj| ![slot::LINK, slot::ZOMBIE].contains(&slot::tag(obj))).map(|obj| {
            let node = self.graph.node_at(obj);
            assert_eq!((node.state.get(), node.obj.get()), (State::Live, obj), "a walk has found {:?}", node.id);
            node.id
        });
        (nodes.collect(), (used().count() * page.slot_size) as u64)
    }
}
