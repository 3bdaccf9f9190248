//! Which survivors a minor promotes (bound 4).
//!
//! Keeping a survivor young costs rent: the next minor traces it again. Promoting it has a price if it then dies, for
//! it takes up headroom and so brings the next major nearer. Minors promote nothing until the rent that they have paid
//! would have covered the price, which costs at most twice what the better choice would have. So a few large buffers
//! stay young for long, while many small objects are soon promoted, unless majors have found that such objects die.

use super::nursery::SPOKEN_FOR;
use super::{Minor, Prices, scale, share};

/// Minors that promote at once after one has shown that survivors survive again. The next then measures afresh.
const EAGER_MINORS: u32 = 7;
/// Fewer survivors than this are cheap to trace twice.
const EAGER_FROM_OBJECTS: u64 = 4096;
/// Eager promotion saves one trace of what lasts, and costs a share of a major for what does not.
const EAGER_BELOW_MORTALITY: f64 = 0.25;
/// Survivors that die at less than this rate are lasting.
const LASTING: f64 = 0.1;
/// What a program promotes next is taken to be at least this likely to die, whatever majors have found so far.
const LEAST_MORTALITY: f64 = 0.125;
/// However low the rent, a minor promotes after this many have not.
const LONGEST_HOLD: u32 = 64;

/// At which survival a young object becomes old.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tenure {
    Never,
    /// As in the default collector.
    Third,
    Second,
    First,
    /// The first, for unprotected objects too.
    Everything,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Promotion {
    pub tenure: Tenure,
    /// For logged children and all that they reach.
    pub logged: Tenure,
}

impl Promotion {
    /// For a minor that the program asked for, which may come at any interval.
    pub const EXPLICIT: Self = Self { tenure: Tenure::Third, logged: Tenure::Third };
    pub const NONE: Self = Self { tenure: Tenure::Never, logged: Tenure::Never };

    /// No minor can find a logged child dead, so keeping it young would only cost rent.
    pub const fn at(tenure: Tenure) -> Self {
        Self { tenure, logged: Tenure::Everything }
    }
}

#[derive(Default)]
pub struct Promoter {
    eager_minors: u32,
    /// Minors since the last that promoted.
    held: u32,
    /// What they have paid, with what holding on at the next one would add; and what promoting there would cost.
    rent_ns: u64,
    price_ns: u64,
    /// The share of a minor's young survivors that is dead by the next, when there last were any.
    young_mortality: f64,
    /// Whether most of what is promoted dies soon after.
    promoted_die: bool,
}

impl Promoter {
    /// For the next minor that follows a whole nursery.
    pub fn tenure(&self) -> Tenure {
        match self.held {
            _ if self.eager_minors > 0 => Tenure::First,
            ..LONGEST_HOLD if self.rent_ns < self.price_ns => Tenure::Never,
            0 | 1 if !self.promoted_die && self.young_mortality < LASTING => Tenure::Second,
            _ => Tenure::Third,
        }
    }

    /// `minor` was run with [`Promoter::tenure`].
    pub fn observe(&mut self, minor: &Minor, prices: &Prices) {
        let was_held = self.tenure() == Tenure::Never;
        if minor.first_survivors * SPOKEN_FOR > minor.aged.objects {
            self.young_mortality = minor.young_mortality();
        }
        // The next minor can promote those that are young now and survive it. If it does not, the one after pays.
        let again = 1.0 - self.young_mortality;
        let rent_ns = scale(minor.variable_ns, again * share(minor.aged.objects, minor.survivors)) + minor.rescan_ns;
        (self.held, self.rent_ns) = if was_held { (self.held + 1, self.rent_ns + rent_ns) } else { (0, rent_ns) };
        // Which objects own the buffers is not known, so a whole nursery's are taken to be at stake.
        let at_stake = scale(minor.aged.bytes, again) + minor.allocated.malloc;
        // Where young survivors die, the rest are likely to follow before any major has said so.
        let mortality = prices.mortality.max(self.young_mortality).max(LEAST_MORTALITY);
        self.price_ns = scale(at_stake, prices.headroom_ns_per_byte * mortality);

        self.promoted_die = prices.promoted_die();
        let lasting = minor.young_mortality() < LASTING;
        self.eager_minors = match self.eager_minors {
            _ if prices.mortality >= EAGER_BELOW_MORTALITY => 0,
            0 if minor.first_survivors >= EAGER_FROM_OBJECTS && lasting => EAGER_MINORS,
            left => left.saturating_sub(1),
        };
    }
}
