//! The findings and reports of toolcanary, with one renderer a format.

mod check;
mod finding;
mod render;
mod report;
mod text;

pub use check::CheckInfo;
pub use finding::{Call, Evidence, Finding, Severity, Source};
pub use render::{Format, Style, render};
pub use report::{Report, Stats, Target, ToolReport};
pub use text::{printable, printable_lines, shorten};

/// The name of a value is not one of those that it can have.
#[derive(Debug, thiserror::Error)]
#[error("expected one of: {}", .0.join(", "))]
pub struct UnknownName(Vec<&'static str>);

fn parse_name<T: Copy>(name: &str, all: &[T], name_of: fn(T) -> &'static str) -> Result<T, UnknownName> {
    let found = all.iter().copied().find(|value| name_of(*value).eq_ignore_ascii_case(name));
    found.ok_or_else(|| UnknownName(all.iter().copied().map(name_of).collect()))
}
