//! The parsers of this crate, for the targets in `fuzz/`.
