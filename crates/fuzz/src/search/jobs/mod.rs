//! The stages of one tool's search. Each is a job that keeps its own state, makes inputs and learns from their runs.
//!
//! `probe`, `edge`, `outside` and `chain` put tasks in the tool's plan, where they take turns by priority. The others
//! give their inputs directly. `ToolState::choose` shows the order.

pub(super) mod chain;
pub(super) mod edge;
pub(super) mod enrich;
pub(super) mod follow_up;
pub(super) mod hint;
pub(super) mod measure;
pub(super) mod mutation;
pub(super) mod outside;
pub(super) mod probe;
pub(super) mod reach;
pub(super) mod variant;
