//! The findings and reports of toolcanary, with one renderer a format.

mod baseline;
mod behaviour;
mod changes;
mod check;
mod exchange;
mod finding;
#[cfg(any(test, fuzzing))]
pub mod fuzz_targets;
mod history;
mod merge;
mod render;
mod report;
mod scope;
mod sections;
mod servers;
mod suppression;
pub mod trail;
mod wording;

pub use baseline::Baseline;
pub use behaviour::{ANY, Access, Activity, Behaviour, Destination, Power, Profile, Profiled, START_UP};
pub use changes::{NEW_BEHAVIOUR, add_new_behaviour};
pub use check::CheckInfo;
pub use exchange::{Adviser, AnswerSchema, Exchange, ModelUse, Question};
pub use finding::{Call, Evidence, Finding, FindingStatus, Repeats, Severity, Source};
pub use history::{History, ServerDay, Stop, StopOutcome};
pub use merge::merge;
pub use render::{Format, Style, render};
pub use report::Report;
pub use sections::{
    CallDecision, ChecklistItem, ChecklistRun, Conversation, CoveragePoint, InventoryEntry, ReplayOutcome,
    ReplayReport, Stats, TargetInfo, ToolReport,
};
pub use servers::{ServerReport, Shards};
pub use suppression::{Suppression, suppress};
pub use wording::{count, shorten_error, some_of};
