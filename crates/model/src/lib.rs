//! Asks models for answers that fit a schema, within a hard budget, and keeps a record that can stand in for them.

mod answer;
mod budget;
mod endpoint;
mod fault;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
mod model;
mod provider;
mod record;

pub use budget::{Budget, Price};
pub use fault::Error;
pub use model::{Event, Model, Settings};
pub use provider::Name;
pub use record::Record;
