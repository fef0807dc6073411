//! End-to-end tests, which drive the real binary against the servers in `fixtures/`.
//! They are one binary so that they link once. Run `scripts/test`, or `scripts/setup` and then `cargo test`.
#![cfg(test)]

#[cfg(feature = "model")]
mod agent;
mod behaviour;
mod busy_machine;
mod callers;
mod campaigns;
mod causes;
mod chains;
mod client_configs;
mod containment;
mod contracts;
mod conversion;
mod core_checks;
mod discovery;
mod exit_status;
mod guard;
mod guide;
mod hidden;
mod images;
mod indirect;
mod interruption;
mod launch;
mod launchers;
mod limits;
mod manual;
mod many;
#[cfg(feature = "model")]
mod model;
mod packages;
mod pairs;
mod parts;
mod privacy;
mod real_servers;
mod replay;
mod report;
mod running_servers;
mod sandbox_log;
mod sarif;
mod scan;
mod search;
mod secrets;
mod setup;
mod skills;
mod stand_ins;
mod stored;
mod suites;
mod support;
mod surface;
mod system_calls;
mod tasks;
mod transports;
mod triage;
mod trust;
mod untested;
mod user_files;
mod variants;
mod verbose;
mod verbs;
mod wording;
