//! Finds out which samples are reachable, and by what paths.

use foldhash::HashMap;
use foldhash::fast::FixedState;
use indexmap::IndexSet;

use super::names::{Name, Names};
use super::report::{Report, Row};
use super::samples::{Sample, Samples};
use super::search::{Anatomy, Holder, Link, Role, Search};
use crate::heap::Heap;
use crate::host::Host;
use crate::token::Stopped;
use crate::units::Obj;

/// The first edge of a path, which the host may have a name for, such as a constant's.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Origin {
    /// A named module or a stack; or `None` for the host's own roots.
    pub root: Option<Obj>,
    pub first: Obj,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Path {
    pub origin: Origin,
    /// From the first object to the last, each after an arrow.
    pub classes: String,
}

impl Path {
    pub fn to(_: &Stopped, heap: &Heap, anatomy: &impl Anatomy, obj: Obj, holder: &Holder) -> Self {
        let last = Link::new(obj, Role::Data, holder.clone());
        let mut links: Vec<_> = std::iter::successors(Some(&last), |link| link.holder.as_deref()).collect();
        let root = links.pop_if(|link| matches!(link.role, Role::NamedModule | Role::Stack)).map(|link| link.obj);
        links.reverse();
        let mut classes = String::new();
        for link in &links {
            if link.holder.as_ref().is_some_and(|holder| holder.depth + 1 < link.depth) {
                classes += " → …";
            }
            classes += " → ";
            classes += &heap.object_at(link.obj.address()).map_or("(freed)".into(), |obj| anatomy.class_name(obj));
        }
        Self { origin: Origin { root, first: links[0].obj }, classes }
    }
}

/// How a sample was reached. A buffer is reached with its owner.
#[derive(Clone, Copy)]
struct Finding {
    /// Indices of an origin, and of the classes after it.
    origin: usize,
    classes: usize,
}

pub struct Survey {
    /// Later samples are left out.
    end_number: u64,
    /// The number of each sampled buffer, by address.
    buffers: HashMap<usize, u64>,
    /// The next block in which to look for their owners.
    next_block: Option<usize>,
    /// The numbers of the samples that an object is or owns.
    wanted: HashMap<Obj, Vec<u64>>,
    search: Search,
    /// By number, for the samples that are or have an object.
    findings: HashMap<u64, Option<Finding>>,
    origins: IndexSet<Origin, FixedState>,
    origin_names: Vec<String>,
    classes: IndexSet<String, FixedState>,
}

impl Survey {
    /// `buffers` are the addresses and numbers of the sampled ones.
    pub fn new(samples: &Samples, buffers: Vec<(usize, u64)>, is_sliced: bool) -> Self {
        Self {
            end_number: samples.next_number(),
            buffers: buffers.into_iter().collect(),
            next_block: Some(0),
            wanted: samples.objects().map(|(obj, sample)| (*obj, vec![sample.number])).collect(),
            search: Search::new(is_sliced),
            findings: samples.objects().map(|(_, sample)| (sample.number, None)).collect(),
            origins: IndexSet::default(),
            origin_names: Vec::new(),
            classes: IndexSet::default(),
        }
    }

    /// Works until `must_stop`. Returns true once only the origins are left to name. No object may move until then.
    pub fn advance(
        &mut self,
        world: &Stopped,
        heap: &Heap,
        host: &impl Host,
        anatomy: &impl Anatomy,
        must_stop: impl Fn() -> bool,
    ) -> bool {
        while let Some(index) = self.next_block {
            self.find_owners(heap, anatomy, index);
            if must_stop() {
                return false;
            }
        }
        self.search.advance(world, heap, host, anatomy, must_stop, |obj, holder| {
            let Some(numbers) = self.wanted.get(&obj) else { return };
            let Path { origin, classes } = Path::to(world, heap, anatomy, obj, holder);
            let (origin, classes) = (self.origins.insert_full(origin).0, self.classes.insert_full(classes).0);
            for &number in numbers {
                self.findings.entry(number).or_default().get_or_insert(Finding { origin, classes });
            }
        })
    }

    fn find_owners(&mut self, heap: &Heap, anatomy: &impl Anatomy, index: usize) {
        let block = heap.arena.blocks_from(index).find(|&id| heap.block(id).in_use());
        self.next_block = block.map(|id| heap.arena.index_of(id) + 1);
        let Some(id) = block else { return };
        let slot_words = heap.class_of(id).slot_size / size_of::<usize>();
        for obj in heap.objects(id, &heap.occupied).filter(|obj| obj.header() != 0) {
            for word in anatomy.buffer_words(obj).take_while(|&word| word < slot_words) {
                // SAFETY: the word is inside the slot, and the world is stopped.
                let address = unsafe { *(obj.address() as *const usize).add(word) };
                if let Some(&number) = self.buffers.get(&address) {
                    self.wanted.entry(obj).or_default().push(number);
                    self.findings.insert(number, None);
                }
            }
        }
    }

    pub fn unnamed_origin(&self) -> Option<&Origin> {
        self.origins.get_index(self.origin_names.len())
    }

    pub fn name_origin(&mut self, name: String) {
        self.origin_names.push(name);
    }

    /// `samples` have just been reviewed, and every origin has been named.
    pub fn report(self, samples: &Samples, names: &Names) -> Report {
        let row = |sample: &Sample| {
            let path = match self.findings.get(&sample.number) {
                _ if sample.number >= self.end_number => return None,
                Some(finding) => finding.map(|finding| (finding.origin, finding.classes))?.into(),
                None => None,
            };
            Some(Row { stack: sample.stack.clone(), class: sample.class, path, weight: sample.weight() })
        };
        let total = |((stack, class), weight): (&(_, Name), &_)| Row {
            stack: std::sync::Arc::clone(stack),
            class: *class,
            path: None,
            weight: *weight,
        };
        let buffer_bytes: f64 = samples.buffers().map(|sample| sample.weight().bytes).sum();
        Report {
            live: samples.objects().map(|(_, sample)| sample).chain(samples.buffers()).filter_map(row).collect(),
            allocated: samples.totals().map(total).collect(),
            origins: self.origin_names,
            classes: self.classes.into_iter().collect(),
            glossary: names.glossary(),
            figures: vec![("buffer_bytes", buffer_bytes as u64)],
            ..Report::default()
        }
    }
}
