//! Makes heap profiles like those that the collector writes.

use tally_pprof::Builder;

pub const PERIOD_BYTES: u64 = 512 << 10;

/// What one stack holds of one class.
#[derive(Clone, Copy, Default)]
pub struct Site<'a> {
    /// Function, file and line, innermost first.
    pub stack: &'a [(&'a str, &'a str, i64)],
    pub class: &'a str,
    pub holder: &'a str,
    pub live_bytes: u64,
}

/// A profile taken `seconds` after sampling began. Objects are of 100 bytes, and as many have died as are alive.
pub fn builder(seconds: u64, sites: &[Site]) -> Builder {
    let mut builder = Builder::new((1_700_000_000 + seconds) * 1_000_000_000, seconds * 1_000_000_000, PERIOD_BYTES);
    for site in sites {
        let stack = site.stack.iter().map(|&(function, file, line)| builder.location(function, file, line)).collect();
        let bytes = site.live_bytes;
        builder.sample(stack, [bytes / 50, bytes * 2, bytes / 100, bytes], site.class, site.holder);
    }
    builder
}

/// The file's bytes.
pub fn file(builder: Builder) -> Vec<u8> {
    let mut bytes = Vec::new();
    builder.finish().write(&mut bytes).unwrap();
    bytes
}
