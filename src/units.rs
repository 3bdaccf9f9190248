//! Addresses and sizes that the rest of the collector is written in.

pub const KIB: usize = 1 << 10;
pub const MIB: usize = 1 << 20;

/// A block is the unit of sweeping and of giving memory back; `GC.stat` calls it a page. 64 KiB is a
/// multiple of every page size that Linux uses on x86-64 and AArch64.
pub const BLOCK_SHIFT: usize = 16;
pub const BLOCK_BYTES: usize = 1 << BLOCK_SHIFT;

/// Side bitmaps have one bit per granule. No slot is smaller, so no two objects start in the same granule, and
/// an object's bit is found by shifts alone, whatever its size class.
pub const GRANULE_SHIFT: usize = 5;
pub const GRANULES: usize = BLOCK_BYTES >> GRANULE_SHIFT;
/// Bitmap words per block.
pub const WORDS: usize = GRANULES / 64;

pub const MAX_CLASSES: usize = 16;

/// The address of a slot in a committed block. Blocks stay mapped for as long as the heap lives.
#[repr(transparent)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Obj(usize);

impl Obj {
    /// # Safety
    /// `address` is, or once was, the start of a slot in the heap that the result is used with.
    #[inline(always)]
    pub const unsafe fn from_address(address: usize) -> Self {
        Self(address)
    }

    #[inline(always)]
    pub const fn address(self) -> usize {
        self.0
    }

    #[inline(always)]
    pub const fn block(self) -> BlockId {
        BlockId((self.0 >> BLOCK_SHIFT) as u32)
    }

    #[inline(always)]
    pub const fn granule(self) -> usize {
        (self.0 >> GRANULE_SHIFT) % GRANULES
    }

    /// The first word, which is zero in a free slot and in no other.
    #[inline(always)]
    pub fn header(self) -> usize {
        // SAFETY: a slot is mapped, aligned and at least a granule long.
        unsafe { *(self.0 as *const usize) }
    }

    /// # Safety
    /// The object is dead, and nothing else is using its slot.
    #[inline(always)]
    pub unsafe fn clear_header(self) {
        // SAFETY: a slot is mapped and aligned, and the caller owns it.
        unsafe { *(self.0 as *mut usize) = 0 }
    }
}

impl std::fmt::Display for Obj {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:#x}", self.0)
    }
}

/// A committed block, numbered by its address, so that side tables are indexed with no subtraction.
#[repr(transparent)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct BlockId(u32);

impl BlockId {
    /// Reads a link that [`BlockId::link`] made.
    ///
    /// # Safety
    /// `number` is zero, or the number of a committed block of the heap that the result is used with.
    #[inline(always)]
    pub const unsafe fn from_link(number: u32) -> Option<Self> {
        if number == 0 { None } else { Some(Self(number)) }
    }

    /// The form in which zero-filled side tables store a block, or none.
    #[inline(always)]
    pub fn link(block: Option<Self>) -> u32 {
        block.map_or(0, |block| block.0)
    }

    #[inline(always)]
    pub const fn number(self) -> usize {
        self.0 as usize
    }

    #[inline(always)]
    pub const fn start(self) -> usize {
        self.number() << BLOCK_SHIFT
    }
}

/// A number of objects and their bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Amount {
    pub objects: u64,
    pub bytes: u64,
}

impl std::ops::Add for Amount {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { objects: self.objects + other.objects, bytes: self.bytes + other.bytes }
    }
}

impl std::ops::Sub for Amount {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self { objects: self.objects - other.objects, bytes: self.bytes - other.bytes }
    }
}

/// The host divides the classes of native objects into this many groups, by a hash.
pub const NATIVE_GROUPS: usize = 64;

/// A number of *native* objects: those that may wrap something of a C library's, whose size nobody reports. `group` is
/// the last one's, as a sample.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Natives {
    pub count: u64,
    pub group: u8,
}

/// The positions of a word's set bits, lowest first.
#[inline(always)]
pub fn bits(mut word: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        (word != 0).then(|| {
            let bit = word.trailing_zeros() as usize;
            word &= word - 1;
            bit
        })
    })
}

/// Asks for the cache line at `address`, which need not be valid.
#[inline(always)]
pub fn prefetch(address: usize) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults, and SSE is part of x86-64.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address as *const i8);
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: a prefetch never faults.
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
    }
}
