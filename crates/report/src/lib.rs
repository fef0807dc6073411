//! The findings and reports of toolcanary, with one renderer a format.

mod baseline;
mod check;
mod exchange;
mod finding;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
mod merge;
mod render;
mod report;
mod scope;
mod servers;
mod suppression;

pub use baseline::{Baseline, BaselineError};
pub use check::CheckInfo;
pub use exchange::{Adviser, Exchange, ModelUse, Question, Shape};
pub use finding::{Call, Evidence, Finding, Repeats, Severity, Source, Status};
pub use merge::{MergeError, merge};
pub use render::{Format, Style, render, render_with_checks};
pub use report::{Conversation, Entry, Item, Point, Report, Ruling, Stats, Target, ToolReport};
pub use servers::{ServerReport, Shards, some_of};
pub use suppression::{Suppression, suppress};

/// The name of a value is not one of those that it can have.
#[derive(Debug, thiserror::Error)]
#[error("expected one of: {}", .0.join(", "))]
pub struct UnknownName(Vec<&'static str>);

fn parse_name<T: Copy>(name: &str, all: &[T], name_of: fn(T) -> &'static str) -> Result<T, UnknownName> {
    let found = all.iter().copied().find(|value| name_of(*value).eq_ignore_ascii_case(name));
    found.ok_or_else(|| UnknownName(all.iter().copied().map(name_of).collect()))
}
