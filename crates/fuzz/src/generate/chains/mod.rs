//! Sequences of calls, in which one call uses what an earlier one gave.

mod extend;
pub(crate) mod offer;

pub(crate) use self::extend::{Chain, extend};
