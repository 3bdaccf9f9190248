//! The settings of the heap profile. Each parser is given text that is already trimmed.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::time::Duration;

use super::values::{self, MemoryLimit};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ProfileSettings {
    pub target: ProfileTarget,
    pub interval: Duration,
    /// The mean number of bytes allocated between samples.
    pub period_bytes: u64,
}

impl Default for ProfileSettings {
    fn default() -> Self {
        Self { target: ProfileTarget::Off, interval: Duration::from_secs(300), period_bytes: 512 << 10 }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ProfileTarget {
    Off,
    /// Samples are taken, and a profile is written only when the program asks.
    OnRequest,
    Directory(PathBuf),
}

impl ProfileTarget {
    pub(super) fn parse(path: &[u8], lowercase: &str) -> Option<Self> {
        match values::flag(lowercase) {
            Some(on) => Some(if on { Self::OnRequest } else { Self::Off }),
            None if path.contains(&0) || matches!(lowercase, "stdout" | "stderr") => None,
            None => Some(Self::Directory(OsStr::from_bytes(path).into())),
        }
    }
}

pub(super) fn interval(text: &str) -> Option<Duration> {
    let (number, unit) = values::split_unit(text);
    let unit_seconds = match unit {
        "ms" | "msec" => 0.001,
        "s" | "sec" => 1.0,
        "m" | "min" => 60.0,
        "h" | "hr" => 3600.0,
        _ => return None,
    };
    let seconds = number.parse::<f64>().ok()? * unit_seconds;
    (0.001..=86_400.0).contains(&seconds).then(|| Duration::from_secs_f64(seconds))
}

pub(super) fn period_bytes(text: &str) -> Option<u64> {
    match MemoryLimit::parse(text)? {
        MemoryLimit::Bytes(bytes) if bytes <= 1 << 30 => Some(bytes),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::{Setting, Settings};

    fn with(setting: Setting, text: &str) -> Option<ProfileSettings> {
        let mut settings = Settings::default();
        settings.set(setting, text.as_bytes()).then_some(settings.profile)
    }

    #[test]
    fn values_are_read_as_people_type_them() {
        let target = |text| with(Setting::Profile, text).map(|profile| profile.target);
        assert_eq!(target("'Tmp/Heap'\r"), Some(ProfileTarget::Directory("Tmp/Heap".into())));
        assert_eq!([target("ON"), target("0")], [Some(ProfileTarget::OnRequest), Some(ProfileTarget::Off)]);
        assert_eq!(target("stderr"), None);
        let seconds = |text| with(Setting::ProfileInterval, text).map(|profile| profile.interval.as_secs());
        assert_eq!(["90s", "1.5 MIN", "1.5m", "0.025h"].map(seconds), [Some(90); 4]);
        assert_eq!(["90", "0s", "-1s", "25h", "1,5min"].map(seconds), [None; 5]);
        let period = |text| with(Setting::ProfilePeriod, text).map(|profile| profile.period_bytes);
        assert_eq!(["1", "64 KiB", "0", "2G", "5%", "off"].map(period), [Some(1), Some(65536), None, None, None, None]);
    }
}
