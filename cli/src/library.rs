//! A build of the collector, known by the stamp inside it, so that it never has to be loaded.

use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use memchr::memmem;

use crate::host::Host;

const STAMP: &str = "tally-build: version=";

pub struct Library {
    pub contents: Vec<u8>,
    pub version: String,
    /// The version of the Ruby that it was built for.
    pub ruby: String,
}

impl Library {
    pub fn read(path: &Path) -> Result<Self> {
        let contents = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
        let (version, ruby) = memmem::find_iter(&contents, STAMP)
            .find_map(|start| {
                let rest = &contents[start + STAMP.len()..];
                let (version, ruby) = str::from_utf8(&rest[..memchr::memchr(0, rest)?]).ok()?.split_once(" ruby=")?;
                Some((version.to_string(), ruby.to_string()))
            })
            .with_context(|| format!("{} is not a build of tally for Ruby", path.display()))?;
        Ok(Self { contents, version, ruby })
    }

    /// The library that was built with this program. Cargo and the gem both put it alongside.
    pub fn shipped_path() -> Result<PathBuf> {
        Ok(std::env::current_exe()?.with_file_name("libtally.so"))
    }

    /// Whether it was built for the host's series, such as 3.4. It stops any other.
    pub fn suits(&self, host: &Host) -> bool {
        self.ruby.split('.').take(2).eq(host.version.split('.').take(2))
    }
}

impl fmt::Display for Library {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "tally {} for Ruby {}", self.version, self.ruby)
    }
}
