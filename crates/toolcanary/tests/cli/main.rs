//! End-to-end tests, which drive the real binary against the servers in `fixtures/`.
//! They are one binary so that they link once. Run `scripts/test`, or `scripts/setup` and then `cargo test`.
#![cfg(test)]

mod containment;
mod core_checks;
mod exit_status;
mod interruption;
mod launch;
mod limits;
mod real_servers;
mod replay;
mod report;
mod secrets;
mod support;
mod trust;
mod verbs;
