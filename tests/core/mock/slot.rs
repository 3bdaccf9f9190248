//! What the mock keeps in a slot: a header, and then words that only it reads.

use tally::units::Obj;

const TAG: usize = 0xf;
/// An object of the model. The header holds its id.
pub const NODE: usize = 1;
/// A cell of a linked list, which the model does not know, so that millions are cheap. Word 1 is the next, or 0.
pub const LINK: usize = 2;
/// What a move leaves behind. Word 1 is the new address.
pub const STUB: usize = 3;
pub const ZOMBIE: usize = 4;

pub const NEEDS_CLEANUP: usize = 0x10;
pub const ID_SHIFT: usize = 8;

pub fn tag(obj: Obj) -> usize {
    obj.header() & TAG
}

pub fn read(obj: Obj, word: usize) -> usize {
    // SAFETY: the mock reads only inside slots, which stay mapped for as long as their heap.
    unsafe { (obj.address() as *const usize).add(word).read() }
}

pub fn write(obj: Obj, word: usize, value: usize) {
    // SAFETY: as in `read`; and one thread uses each heap.
    unsafe { (obj.address() as *mut usize).add(word).write(value) }
}

pub fn at(address: usize) -> Obj {
    // SAFETY: the mock passes only addresses of slots that the collector gave it.
    unsafe { Obj::from_address(address) }
}

pub fn next(link: Obj) -> Option<Obj> {
    Some(read(link, 1)).filter(|&address| address != 0).map(at)
}

pub fn forwarded(obj: Obj) -> Obj {
    if tag(obj) == STUB { at(read(obj, 1)) } else { obj }
}
