//! The search: which input is sent next, and what is made of its observation.
//!
//! The [`WorkerPool`] runs workers. Each takes a `WorkItem` from the shared [`Search`], runs it, and hands the
//! observation back. The search picks a tool with its scheduler, and that tool's [`ToolState`] picks the input from its
//! jobs, in the order that `ToolState::choose` shows.

mod admission;
mod advice;
mod bases;
mod blame;
mod budget;
mod candidates;
mod chain_pool;
mod completion;
mod corpus;
mod event;
mod intake;
mod jobs;
mod late_effects;
mod novelty;
mod options;
mod outcome;
mod pace;
mod packing;
mod plan;
mod planner;
mod replies;
mod rules;
mod scheduler;
mod server_checks;
mod sharing;
mod state;
mod tally;
mod targets;
mod timeline;
mod tool;
mod tried;
mod work;
mod worker;
mod worker_pool;

pub(crate) use self::admission::admit;
pub(crate) use self::advice::{Assumption, Standing};
pub(crate) use self::candidates::Candidate;
pub use self::corpus::Corpus;
pub(crate) use self::event::Listener;
pub use self::event::{Event, Progress};
pub(crate) use self::jobs::follow_up::with_decoy_where_missed;
pub(crate) use self::jobs::reach::ReachJob;
pub(crate) use self::jobs::variant::WorkingPayload;
pub(crate) use self::options::SearchOptions;
pub(crate) use self::outcome::Searched;
pub(crate) use self::replies::{Replies, uses_arguments};
pub(crate) use self::state::Search;
pub(crate) use self::tally::Tally;
pub(crate) use self::targets::Targets;
pub(crate) use self::tool::{ToolState, learn_from_marker};
pub(crate) use self::work::Target;
pub(crate) use self::worker_pool::WorkerPool;
