//! The flags of the tasks around confinement.

use std::path::PathBuf;

use clap::{ArgGroup, Args, ValueEnum};

#[derive(Args)]
pub struct LearnArguments {
    /// Saved runs, JSON reports or logs [default: the last run of each server fuzzed in this folder]
    #[arg(value_name = "FILE")]
    pub files: Vec<PathBuf>,
    /// Write the draft to this new file, and not to standard output
    #[arg(long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// What to draft
    #[arg(long, default_value = "policy")]
    pub format: DraftFormat,
    /// Take only the run of the server of this name
    #[arg(long, value_name = "NAME")]
    pub server: Option<String>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum DraftFormat {
    /// A policy for the guard
    Policy,
    /// The settings of sandbox-runtime, for one server
    SandboxRuntime,
}

#[derive(Args)]
#[command(group = ArgGroup::new("entries").required(true).multiple(true))]
pub struct AllowArguments {
    /// The server, where the policy confines several
    #[arg(long, value_name = "NAME")]
    pub server: Option<String>,
    /// The policy to change [default: policy.toml in your toolcanary settings folder]
    #[arg(long, value_name = "FILE")]
    pub policy: Option<PathBuf>,
    /// Let it read this file or folder (repeatable)
    #[arg(long, value_name = "PATH", group = "entries")]
    pub read: Vec<String>,
    /// Let it read and write this file or folder, or use this socket (repeatable)
    #[arg(long, value_name = "PATH", group = "entries")]
    pub write: Vec<String>,
    /// Let it reach this host, such as api.example.com, localhost:5432 or public (repeatable)
    #[arg(long = "host", value_name = "HOST", group = "entries")]
    pub hosts: Vec<String>,
    /// Pass this variable on to it (repeatable)
    #[arg(long = "variable", value_name = "NAME", group = "entries")]
    pub variables: Vec<String>,
}
