//! Enforces a policy between an agent and its tools.
//!
//! A [`Guard`] judges calls by a [`Policy`], and by where their values came from. It stands before one MCP
//! server, before a model's API, or in a client's hooks. [`Replay`] gives the same decisions on what was recorded. All hand
//! each call to the driver in `driver.rs`, which does what the pure function in `decide/` says.

mod activity;
mod approvals;
mod call;
mod callee;
mod clock;
mod confine;
mod decide;
mod definitions;
mod driver;
mod effect;
mod error;
mod freshness;
#[cfg(any(test, fuzzing))]
pub mod fuzz_targets;
mod gateway;
mod git;
mod guard;
mod held;
mod hook;
mod hub;
mod ids;
mod input_request;
mod install;
mod keeper;
mod learn;
mod log;
mod paths;
mod pins;
mod poison;
mod policy;
mod prefix;
mod private;
mod processes;
mod project;
mod provenance;
mod proxy;
mod refusals;
mod replay;
mod script;
mod secrets;
mod server;
mod socket;
mod strict;
mod tasks;
mod values;
mod web;

pub use approvals::{Grant, Question, Span, approve, grants, revoke, waiting};
pub use error::Error;
pub use gateway::{AgentModel, Keys, LocalModel, ModelRequest, Tap, TappedGateway, serve_gateway};
pub use git::may_be_tracked;
pub use guard::{Guard, Options};
pub use hook::{HookCall, SetUp, answer_hook, serve_resident};
pub use hub::serve_hub;
pub use install::{HookFile, InstalledHook, Rewired, TrustFile, Wrapping, unwrap_servers, wrap_servers};
pub use keeper::serve_keeper;
pub use learn::{Draft, Needs, add_servers};
pub use log::{HistoryReader, Verified, log_files, verify_log};
pub use policy::{ChosenTable, ConfineTable, Decision, Layer, Level, Policy, PolicyText};
pub use proxy::{bridge, serve_http, serve_stdio};
pub use replay::{Objection, ObjectionTo, RecordPosition, Replay, ReplayedCall};
pub use script::arguments_in_script;
pub use strict::plain_arguments;
pub use toolcanary_model::api::ModelAnswer;
pub use values::path::set_home;
pub use web::Listener;
