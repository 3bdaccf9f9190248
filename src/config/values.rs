//! The values that settings take, and their written forms. Each parser is given text that is already trimmed.

use std::ffi::{OsStr, OsString};
use std::fmt;
use std::os::unix::ffi::OsStrExt;
use std::time::Duration;

const LONGEST_PAUSE_TARGET: Duration = Duration::from_secs(3600);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum MemoryLimit {
    Off,
    /// Of this process's resident memory.
    Bytes(u64),
    /// Of the cgroup's limit; 90.0 is 90%.
    Percent(f64),
}

impl Default for MemoryLimit {
    fn default() -> Self {
        Self::Percent(90.0)
    }
}

impl MemoryLimit {
    pub(super) fn parse(text: &str) -> Option<Self> {
        if matches!(text, "off" | "false" | "no" | "none") {
            return Some(Self::Off);
        }
        let (number, unit) = split_unit(text);
        let amount: f64 = number.parse().ok()?;
        let shift = match unit {
            "%" => return (amount > 0.0 && amount <= 100.0).then_some(Self::Percent(amount)),
            "" | "b" => 0,
            "k" | "kb" | "ki" | "kib" => 10,
            "m" | "mb" | "mi" | "mib" => 20,
            "g" | "gb" | "gi" | "gib" => 30,
            "t" | "tb" | "ti" | "tib" => 40,
            _ => return None,
        };
        let bytes = match number.parse::<u64>() {
            Ok(whole) => whole.checked_mul(1 << shift)?,
            Err(_) => (amount * (1u64 << shift) as f64) as u64,
        };
        (1..=i64::MAX as u64).contains(&bytes).then_some(Self::Bytes(bytes))
    }
}

impl fmt::Display for MemoryLimit {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Off => f.write_str("off"),
            Self::Bytes(bytes) => write!(f, "{bytes}"),
            Self::Percent(percent) => write!(f, "{percent}%"),
        }
    }
}

/// Where the ledger is written.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum LogTarget {
    Stderr,
    /// A path as it was typed, in which `%p` stands for the pid.
    File(OsString),
}

impl LogTarget {
    /// The inner `None` is "no log". A word that is more likely a mistake than a file's name is refused.
    pub(super) fn parse(path: &[u8], lowercase: &str) -> Option<Option<Self>> {
        match (lowercase, flag(lowercase)) {
            ("stderr", _) => Some(Some(Self::Stderr)),
            (_, Some(false)) => Some(None),
            ("stdout", _) | (_, Some(true)) => None,
            _ if path.contains(&0) => None,
            _ => Some(Some(Self::File(OsStr::from_bytes(path).into()))),
        }
    }

    pub fn as_os_str(&self) -> &OsStr {
        match self {
            Self::Stderr => OsStr::new("stderr"),
            Self::File(path) => path,
        }
    }
}

/// Ways to make the collector's rare paths common. For tests only.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Torture {
    pub seed: u64,
    pub nursery: bool,
    pub slices: bool,
    /// Steps are measured in work, so that a test sees the same ones on any machine. `slices` overrides it.
    pub counted: bool,
    pub random: bool,
    pub poison: bool,
    pub moves: bool,
}

impl Torture {
    pub(super) fn parse(text: &str) -> Option<Self> {
        let (seed, modes) = text.split_once(',').unwrap_or((text, "nursery,slices,random,poison,move"));
        let mut torture = Self { seed: seed.trim().parse().ok()?, ..Self::default() };
        for mode in modes.split(',') {
            *match mode.trim() {
                "nursery" => &mut torture.nursery,
                "slices" => &mut torture.slices,
                "counted" => &mut torture.counted,
                "random" => &mut torture.random,
                "poison" => &mut torture.poison,
                "move" => &mut torture.moves,
                _ => return None,
            } = true;
        }
        Some(torture)
    }
}

pub(super) fn flag(text: &str) -> Option<bool> {
    match text {
        "1" | "true" | "yes" | "on" => Some(true),
        "0" | "false" | "no" | "off" => Some(false),
        _ => None,
    }
}

/// A bare number is refused: it could as well mean milliseconds as seconds.
pub(super) fn pause_target(text: &str) -> Option<Duration> {
    let (number, unit) = split_unit(text);
    let per_second = match unit {
        "ns" | "nsec" => 1e9,
        "us" | "usec" | "\u{b5}s" | "\u{3bc}s" => 1e6,
        "ms" | "msec" => 1e3,
        "s" | "sec" => 1.0,
        _ => return None,
    };
    let seconds = number.parse::<f64>().ok()? / per_second;
    let target = Duration::try_from_secs_f64(seconds).ok()?.max(Duration::from_nanos(1));
    (seconds > 0.0 && target <= LONGEST_PAUSE_TARGET).then_some(target)
}

/// Splits after the last digit, and drops the underscores that Ruby allows in a number.
pub(super) fn split_unit(text: &str) -> (String, &str) {
    let (number, unit) = text.split_at(text.rfind(|c: char| c.is_ascii_digit()).map_or(0, |last| last + 1));
    (number.replace('_', ""), unit.trim_start())
}
