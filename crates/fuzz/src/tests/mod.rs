//! Tests of the search and of triage that need no sandbox.

mod fake;
mod search;
mod triage;
