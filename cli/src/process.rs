//! How a process is named to a reader.

use std::fmt;

use serde::Serialize;

use crate::text::printable;

/// The longest host name that Linux allows.
const HOST_LIMIT: usize = 64;

#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Name {
    pub pid: u64,
    /// Older files do not say.
    pub host: Option<Box<str>>,
}

impl Name {
    pub fn new(pid: u64, host: Option<&str>) -> Self {
        Self { pid, host: host.map(|host| host.chars().take(HOST_LIMIT).collect::<String>().into()) }
    }
}

impl fmt::Display for Name {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}", self.pid)?;
        self.host.iter().try_for_each(|host| write!(out, " on {}", printable(host)))
    }
}
