//! Asks models for answers that fit a schema, within a hard budget, and records them for a replay.

pub(crate) mod answer;
mod budget;
mod dialect;
mod endpoint;
mod fault;
mod model;
mod program;
pub(crate) mod provider;
mod record;

pub use budget::Budget;
pub use fault::Error;
pub use model::{DEFAULT_TIMEOUT, Event, Model, Settings};
pub use record::Record;
