//! Enforces a policy between an agent and its tools.
//!
//! A [`Guard`] judges calls by a [`Policy`], and by where their values came from. It stands before one MCP
//! server, or before a model's API. [`Replay`] gives the same decisions on what was recorded. All three hand
//! each call to the driver in `driver.rs`, which does what the pure function in `decide/` says.

mod activity;
mod approvals;
mod call;
mod callee;
mod clock;
mod decide;
mod definitions;
mod driver;
mod effect;
mod error;
mod freshness;
#[cfg(any(test, fuzzing))]
pub mod fuzz_targets;
mod gateway;
mod guard;
mod held;
mod hub;
mod ids;
mod install;
mod keeper;
mod learn;
mod log;
mod paths;
mod pins;
mod poison;
mod policy;
mod private;
mod processes;
mod project;
mod provenance;
mod proxy;
mod replay;
mod secrets;
mod server;
mod strict;
mod tasks;
mod values;
mod web;

pub use approvals::{Grant, Question, Span, approve, grants, revoke, waiting};
pub use error::Error;
pub use gateway::{Keys, ModelRequest, Tap, TappedGateway, serve_gateway};
pub use guard::{Guard, Options};
pub use hub::serve_hub;
pub use install::{Rewired, Wrapping, unwrap_servers, wrap_servers};
pub use keeper::serve_keeper;
pub use learn::Draft;
pub use log::{HistoryReader, Verified, log_files, verify_log};
pub use policy::{Decision, Layer, Level, Policy};
pub use proxy::{bridge, serve_http, serve_stdio};
pub use replay::{Objection, ObjectionTo, RecordPosition, Replay, ReplayedCall};
pub use strict::plain_arguments;
pub use toolcanary_model::api::ModelAnswer;
pub use values::path::set_home;
pub use web::Listener;
