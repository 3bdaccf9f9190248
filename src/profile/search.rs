//! Visits every reachable object, each by a path that a person would recognise.
//!
//! It goes breadth first, and prefers the best explanations: named modules, then data, then compiled code, and stacks
//! last. A path starts afresh at each named module and each stack. Paths share their links, which last only while
//! something waits at their end, so the search needs memory for its frontier and not for the heap.
//!
//! It can be done in slices, between which the program runs and collects. Nothing that it holds is kept alive, so each
//! object is looked up again before it is read. An object that changes holders meanwhile may be missed.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::ops::Range;
use std::rc::Rc;

use crate::heap::Heap;
use crate::host::{Host, Reporter, Visitor};
use crate::token::Stopped;
use crate::units::{Obj, WORDS};

/// A longer path loses the links before its last.
const MAX_LINKS: u32 = 10;
/// The clock is read after this many objects.
const STRIDE: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    NamedModule,
    Data,
    /// Data that refers to nothing but its class.
    Leaf,
    /// A piece of its holder, such as a table of fields. Paths leave it out, as they do code.
    Part,
    Code,
    Stack,
}

/// What the profile needs to know of the host's objects. It may neither allocate nor collect.
pub trait Anatomy {
    fn role(&self, obj: Obj) -> Role;
    fn class_name(&self, obj: Obj) -> String;
    /// The address of the module from which the others are named.
    fn top_module(&self) -> usize;
    /// The words of `obj`'s slot that may point to a buffer of its own. `obj` may be garbage.
    fn buffer_words(&self, obj: Obj) -> Range<usize>;
}

/// An object on a path, and through `holder` the rest of the way to a root.
pub struct Link {
    pub obj: Obj,
    pub role: Role,
    pub depth: u32,
    pub holder: Holder,
}

/// `None` for the host's own roots.
pub type Holder = Option<Rc<Link>>;

#[derive(Default)]
struct Edges {
    exact: RefCell<Vec<usize>>,
    ambiguous: RefCell<Vec<usize>>,
}

impl Reporter for Edges {
    fn strong(&self, target: Obj) {
        self.exact.borrow_mut().push(target.address());
    }

    fn pinned(&self, target: Obj) {
        self.strong(target);
    }

    fn ambiguous(&self, word: usize) {
        self.ambiguous.borrow_mut().push(word);
    }

    fn weak(&self, _: Obj) -> bool {
        true
    }
}

impl Visitor for Edges {
    fn edge(&mut self, target: Obj) {
        self.exact.get_mut().push(target.address());
    }
}

#[derive(Default)]
pub struct Search {
    is_sliced: bool,
    has_begun: bool,
    /// By the index of a block.
    visited: Vec<Option<Box<[u64; WORDS]>>>,
    /// The edges of `holder` that are still to be followed.
    edges: Edges,
    holder: Holder,
    /// A module's methods wait for a second scan of it, so that they need no room in a queue.
    skips_code: bool,
    parts: Vec<(Obj, Holder)>,
    /// In a sliced search the young go first, since they may soon be replaced and die.
    young: VecDeque<(Obj, Holder)>,
    modules: VecDeque<Obj>,
    data: VecDeque<(Obj, Holder)>,
    code: Vec<(Obj, Holder)>,
    stacks: VecDeque<Obj>,
    late_roots: Vec<usize>,
    /// Whoever asks about an object has it on a stack, which is the answer only if there is no other.
    subject: Option<Obj>,
    last_resort: Option<Holder>,
    is_at_late_roots: bool,
}

impl Search {
    pub fn new(is_sliced: bool) -> Self {
        Self { is_sliced, ..Self::default() }
    }

    /// What holds `subject`, or `None` if nothing does.
    pub fn holder_of(
        world: &Stopped,
        heap: &Heap,
        host: &impl Host,
        anatomy: &impl Anatomy,
        subject: Obj,
    ) -> Option<Holder> {
        let (mut search, found) = (Self { subject: Some(subject), ..Self::default() }, RefCell::new(None));
        let reach = |obj, holder: &Holder| _ = (obj == subject).then(|| found.replace(Some(holder.clone())));
        search.advance(world, heap, host, anatomy, || found.borrow().is_some(), reach);
        found.into_inner().or(search.last_resort)
    }

    /// Calls `reach` for each object and its holder, until `must_stop`. Returns true if there are no more.
    pub fn advance(
        &mut self,
        _: &Stopped,
        heap: &Heap,
        host: &impl Host,
        anatomy: &impl Anatomy,
        must_stop: impl Fn() -> bool,
        mut reach: impl FnMut(Obj, &Holder),
    ) -> bool {
        if !std::mem::replace(&mut self.has_begun, true) {
            host.scan_roots(&self.edges);
            // A host may report what is on its stacks as exact roots, so all data waits with the ambiguous ones.
            let is_data = |&address: &usize| {
                heap.object_at(address)
                    .is_some_and(|obj| matches!(anatomy.role(obj), Role::Data | Role::Leaf | Role::Part))
            };
            let (data, mut others): (Vec<_>, _) = self.edges.exact.take().into_iter().partition(is_data);
            others.push(anatomy.top_module());
            self.late_roots = [self.edges.ambiguous.take(), data].concat();
            *self.edges.exact.get_mut() = others;
        }
        loop {
            for _ in 0..STRIDE {
                match self.edges.exact.get_mut().pop().or_else(|| self.edges.ambiguous.get_mut().pop()) {
                    Some(address) => self.follow(heap, anatomy, address, &mut reach),
                    None if self.scan_next(heap, host, anatomy) => {}
                    None => return true,
                }
            }
            if must_stop() {
                return false;
            }
        }
    }

    fn follow(&mut self, heap: &Heap, anatomy: &impl Anatomy, address: usize, reach: &mut impl FnMut(Obj, &Holder)) {
        let Some(obj) = heap.slot_at(address) else { return };
        let (index, word, bit) = (heap.arena.index_of(obj.block()), obj.granule() / 64, 1 << (obj.granule() % 64));
        if index >= self.visited.len() {
            self.visited.resize(index + 1, None);
        }
        let visited = &mut self.visited[index].get_or_insert_with(|| Box::new([0; WORDS]))[word];
        if *visited & bit != 0 || heap.object_at(address).is_none() {
            return;
        }
        let role = anatomy.role(obj);
        if role == Role::Code && self.skips_code {
            return;
        }
        let is_on_stack = self.holder.as_ref().map_or(self.is_at_late_roots, |link| link.role == Role::Stack);
        if self.subject == Some(obj) && is_on_stack {
            self.last_resort.get_or_insert(self.holder.clone());
            return;
        }
        *visited |= bit;
        reach(obj, &self.holder);
        let entry = (obj, self.holder.clone());
        match role {
            Role::Leaf => {}
            Role::NamedModule => self.modules.push_back(obj),
            Role::Stack => self.stacks.push_back(obj),
            Role::Part => self.parts.push(entry),
            Role::Code => self.code.push(entry),
            Role::Data if self.is_sliced && !heap.old.has(obj) => self.young.push_back(entry),
            Role::Data => self.data.push_back(entry),
        }
    }

    /// Returns false if nothing is left.
    fn scan_next(&mut self, heap: &Heap, host: &impl Host, anatomy: &impl Anatomy) -> bool {
        self.skips_code = false;
        let next = self.parts.pop().or_else(|| self.young.pop_front()).or_else(|| {
            let module = self.modules.pop_front()?;
            self.skips_code = true;
            self.code.push((module, None));
            Some((module, None))
        });
        let next = next.or_else(|| self.data.pop_front()).or_else(|| self.code.pop());
        let Some((obj, holder)) = next.or_else(|| Some((self.stacks.pop_front()?, None))) else {
            (self.holder, self.is_at_late_roots) = (None, true);
            *self.edges.exact.get_mut() = std::mem::take(&mut self.late_roots);
            return !self.edges.exact.get_mut().is_empty();
        };
        if heap.object_at(obj.address()).is_some() {
            self.holder = match anatomy.role(obj) {
                Role::Part | Role::Code => holder,
                role => Some(Rc::new(Link::new(obj, role, holder))),
            };
            if !host.scan_inline(obj, false, &mut self.edges) {
                host.scan(obj, &self.edges);
            }
        }
        true
    }
}

impl Link {
    pub fn new(obj: Obj, role: Role, holder: Holder) -> Self {
        let depth = holder.as_ref().map_or(0, |link| link.depth.saturating_add(1));
        let holder = if depth > MAX_LINKS { holder.and_then(|link| link.holder.clone()) } else { holder };
        Self { obj, role, depth, holder }
    }
}
