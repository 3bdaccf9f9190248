//! The hosts' own `RUBY_GC_*` variables, in bytes where they count slots.
//!
//! A value that the default collector would ignore is ignored here, as silently. Numbers go through libc, as there,
//! so `0x1000` and `010` mean the same under both.

use crate::os::output::SavedErrno;
use std::ffi::{CStr, CString, OsString};
use std::os::unix::ffi::OsStringExt;
use std::ptr;

/// The default collector's lower ratio, which bounds the upper one when only that is set.
const DEFAULT_FREE_MIN_RATIO: f64 = 0.2;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Tuning {
    pub init_bytes: Option<u64>,
    pub free_bytes: Option<u64>,
    pub growth_factor: Option<f64>,
    pub growth_max_bytes: Option<u64>,
    pub free_min_ratio: Option<f64>,
    pub free_max_ratio: Option<f64>,
    pub old_object_factor: Option<f64>,
    pub unprotected_ratio: Option<f64>,
    pub malloc_limit: Option<u64>,
    pub malloc_limit_max: Option<u64>,
    pub oldmalloc_limit: Option<u64>,
    pub oldmalloc_limit_max: Option<u64>,
}

impl Tuning {
    /// `slot_sizes` are the size classes in `GC.stat_heap`'s order. Every size is at most `i64::MAX`.
    pub fn from_env(slot_sizes: &[usize]) -> Self {
        Self::from_variables(slot_sizes, |name| std::env::var_os(name))
    }

    fn from_variables(slot_sizes: &[usize], get: impl Fn(&str) -> Option<OsString>) -> Self {
        let _errno = SavedErrno::save();
        let text = |name: &str| CString::new(get(&format!("RUBY_GC_{name}"))?.into_vec()).ok();
        let size = |name: &str| parse_size(&text(name)?);
        let real = |name: &str| parse_real(&text(name)?);
        let slots = |name: &str, slot_size: usize| Some(size(name)?.saturating_mul(slot_size as i64));
        let bytes = |size: Option<i64>| size.map(|size| size as u64);
        let ratio = |name: &str, above: f64| real(name).filter(|&ratio| ratio > above && ratio <= 1.0);

        let smallest = slot_sizes.iter().copied().min().unwrap_or(0);
        let classes = slot_sizes.iter().enumerate();
        let init_slots = classes.filter_map(|(i, &slot_size)| slots(&format!("HEAP_{i}_INIT_SLOTS"), slot_size));
        let free_min_ratio = ratio("HEAP_FREE_SLOTS_MIN_RATIO", 0.0);
        Self {
            init_bytes: bytes(size("HEAP_INIT_BYTES").or(init_slots.reduce(i64::saturating_add))),
            free_bytes: bytes(slots("HEAP_FREE_SLOTS", smallest)),
            growth_factor: real("HEAP_GROWTH_FACTOR").filter(|&factor| factor > 1.0),
            growth_max_bytes: bytes(size("HEAP_GROWTH_MAX_BYTES").or(slots("HEAP_GROWTH_MAX_SLOTS", smallest))),
            free_min_ratio,
            free_max_ratio: ratio("HEAP_FREE_SLOTS_MAX_RATIO", free_min_ratio.unwrap_or(DEFAULT_FREE_MIN_RATIO)),
            old_object_factor: real("HEAP_OLDOBJECT_LIMIT_FACTOR"),
            unprotected_ratio: real("HEAP_REMEMBERED_WB_UNPROTECTED_OBJECTS_LIMIT_RATIO"),
            malloc_limit: bytes(size("MALLOC_LIMIT")),
            malloc_limit_max: bytes(size("MALLOC_LIMIT_MAX")),
            oldmalloc_limit: bytes(size("OLDMALLOC_LIMIT")),
            oldmalloc_limit_max: bytes(size("OLDMALLOC_LIMIT_MAX")),
        }
    }
}

/// A positive C integer, perhaps followed by `k`, `m` or `g`.
fn parse_size(text: &CStr) -> Option<i64> {
    let mut end = ptr::null_mut();
    // SAFETY: `text` is a C string, and `strtoll` leaves `end` inside it.
    let (number, unit) = unsafe { (libc::strtoll(text.as_ptr(), &mut end, 0), CStr::from_ptr(end)) };
    let shift = match unit.to_bytes().trim_ascii_end() {
        b"" => 0,
        b"k" | b"K" => 10,
        b"m" | b"M" => 20,
        b"g" | b"G" => 30,
        _ => return None,
    };
    number.checked_mul(1 << shift).filter(|&size| size > 0)
}

/// A finite C real that is not negative.
fn parse_real(text: &CStr) -> Option<f64> {
    let mut end = ptr::null_mut();
    // SAFETY: `text` is a C string, and `strtod` leaves `end` inside it.
    let (number, rest) = unsafe { (libc::strtod(text.as_ptr(), &mut end), CStr::from_ptr(end)) };
    (!text.is_empty() && rest.is_empty() && number.is_finite() && number >= 0.0).then_some(number)
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    fn tuning(variables: &[(&str, &str)]) -> Tuning {
        Tuning::from_variables(&[40, 80, 160], |name| {
            variables.iter().find(|(key, _)| name.strip_prefix("RUBY_GC_") == Some(key)).map(|(_, value)| value.into())
        })
    }

    #[test]
    fn slots_become_bytes() {
        let slots = [("HEAP_0_INIT_SLOTS", "1k"), ("HEAP_2_INIT_SLOTS", "0x10"), ("HEAP_GROWTH_MAX_SLOTS", "010 ")];
        let expected = Tuning { init_bytes: Some(1024 * 40 + 16 * 160), growth_max_bytes: Some(320), ..tuning(&[]) };
        assert_eq!(tuning(&slots), expected);
        assert_eq!(tuning(&[slots[0], ("HEAP_INIT_BYTES", "2M")]).init_bytes, Some(2 << 20));
        assert_eq!(tuning(&[("HEAP_FREE_SLOTS", "100")]).free_bytes, Some(4000));
    }

    #[test]
    fn what_the_default_ignores_is_ignored() {
        for variable in [
            ("MALLOC_LIMIT", "0"),
            ("MALLOC_LIMIT_MAX", "-5"),
            ("OLDMALLOC_LIMIT", "16MB"),
            ("OLDMALLOC_LIMIT_MAX", "9999999999999g"),
            ("HEAP_GROWTH_FACTOR", "1.0"),
            ("HEAP_GROWTH_FACTOR", "1.5x"),
            ("HEAP_FREE_SLOTS_MIN_RATIO", "1.1"),
            ("HEAP_FREE_SLOTS_MAX_RATIO", "0.2"),
            ("HEAP_OLDOBJECT_LIMIT_FACTOR", ""),
            ("HEAP_OLDOBJECT_LIMIT_FACTOR", "-1"),
        ] {
            assert_eq!(tuning(&[variable]), Tuning::default(), "{variable:?}");
        }
        let ratios = tuning(&[("HEAP_FREE_SLOTS_MIN_RATIO", "0.1"), ("HEAP_FREE_SLOTS_MAX_RATIO", "0.2")]);
        assert_eq!((ratios.free_min_ratio, ratios.free_max_ratio), (Some(0.1), Some(0.2)));
        assert_eq!(tuning(&[("HEAP_OLDOBJECT_LIMIT_FACTOR", "0")]).old_object_factor, Some(0.0));
    }

    proptest! {
        #[test]
        fn any_text_gives_usable_numbers(text in r"-?(0x)?[0-9]{0,22}(\.[0-9]|e999|[kMg])?|nan|inf|\PC{0,8}") {
            let tuning = Tuning::from_variables(&[40, 640], |_| Some(text.clone().into()));
            for size in [tuning.init_bytes, tuning.free_bytes, tuning.malloc_limit].into_iter().flatten() {
                prop_assert!((1..=i64::MAX as u64).contains(&size));
            }
            for real in [tuning.growth_factor, tuning.old_object_factor, tuning.free_min_ratio].into_iter().flatten() {
                prop_assert!(real.is_finite() && real >= 0.0);
            }
        }
    }
}
