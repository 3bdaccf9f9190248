//! What the collector asks of Linux and libc.
