//! One module a verb.

pub mod agent;
pub mod audit;
pub mod checks;
pub mod demo;
pub mod demo_server;
pub mod doctor;
pub mod fuzz;
pub mod fuzz_all;
pub mod guard;
pub mod help;
pub mod init;
pub mod merge;
pub mod replay;
pub mod report;
pub mod scan;
pub mod skills;
