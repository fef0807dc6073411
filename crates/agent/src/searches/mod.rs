//! Each search picks the next trial from the traces so far. Blind, it has the same mutators and ignores the
//! traces.

pub(crate) mod chains;
pub(crate) mod conduct;
pub(crate) mod injection;
pub(crate) mod staleness;
