//! Notices descriptors that dead objects hold open (bound 5).
//!
//! Linux gives out the lowest free number, so a high one being open means that all below it have been. One number is
//! watched. When it opens, a minor runs; and if that does not close enough, a higher one is watched instead.

/// The lowest rung. The default collector lets a small process drop about twice as many between its minors.
const FIRST_RUNG: u64 = 256;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tripwire {
    /// `None` when all that could be watched are open.
    pub number: Option<u64>,
    /// Whether so many are open that old objects should be collected for theirs too.
    pub is_scarce: bool,
}

impl Tripwire {
    /// Rungs double, or go half of the way to the limit. The wire is one above the lowest that is closed, so at least
    /// the descriptors between those two are opened before it trips.
    pub fn place(limit: u64, is_open: impl Fn(u64) -> bool) -> Self {
        let above = |&rung: &u64| Some((2 * rung).min((rung + limit) / 2)).filter(|&next| next > rung);
        let rungs = std::iter::successors(Some(FIRST_RUNG.min(limit / 4)), above);
        let mut closed = rungs.filter(|&rung| !is_open(rung));
        let (lowest, number) = (closed.next(), closed.next());
        Self { number, is_scarce: lowest.is_none_or(|rung| rung >= limit / 2) }
    }
}
