//! The flags for testing many servers.

use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use toolcanary_report::Shards;

use super::{ReportArguments, duration};

/// The flags that describe one server, and so conflict with these.
const FOR_ONE: [&str; 9] =
    ["command", "url", "headers", "users", "user_headers", "with", "tools", "chains", "assume"];

#[derive(Args, Default)]
#[command(next_help_heading = "Many servers")]
pub struct ManyArguments {
    /// Fuzz every server of --client-config, of --manifest, or else of the configs that `scan` finds
    #[arg(long, conflicts_with_all = FOR_ONE)]
    pub all: bool,
    /// Take the servers from this file, and trust it
    #[arg(long, value_name = "FILE", requires = "all", conflicts_with_all = FOR_ONE)]
    #[arg(conflicts_with = "client_config")]
    pub manifest: Option<PathBuf>,
    /// Print the servers' names, and start nothing
    #[arg(long, requires = "all", conflicts_with_all = FOR_ONE)]
    pub list: bool,
    /// Fuzz only the Kth of N shares of the servers, from 1/N to N/N
    #[arg(long, value_name = "K/N", requires = "all", conflicts_with_all = FOR_ONE)]
    #[arg(value_parser = from_one)]
    pub shard: Option<Shard>,
    /// The same for an index that starts at 0, such as a Kubernetes job's: 0/N is --shard 1/N
    #[arg(long, value_name = "I/N", requires = "all", conflicts_with_all = FOR_ONE)]
    #[arg(conflicts_with = "shard", value_parser = from_zero)]
    pub shard_from_zero: Option<Shard>,
    /// Give up on a server after this long in all [default: 10m more than twice --time and --start-timeout]
    #[arg(long, value_name = "T", requires = "all", conflicts_with_all = FOR_ONE)]
    #[arg(value_parser = duration)]
    pub server_timeout: Option<Duration>,
    /// This process is for one server, which comes on standard input.
    #[arg(long, hide = true, requires = "all")]
    pub one_of_all: bool,
}

#[derive(Args)]
pub struct MergeArguments {
    /// The JSON report of each shard
    #[arg(value_name = "REPORT", required = true)]
    pub reports: Vec<PathBuf>,
    #[command(flatten)]
    pub report: ReportArguments,
}

/// One of the equal shares that a list of servers is split into.
#[derive(Clone, Copy)]
pub struct Shard {
    /// The first is 1.
    pub number: usize,
    pub total: usize,
}

fn from_one(text: &str) -> Result<Shard, String> {
    match fraction(text)? {
        (0, _) => Err("shards count from 1. For an index that starts at 0, use --shard-from-zero".to_owned()),
        (number, total) if number > total => Err(format!("the last shard is {total}/{total}")),
        (number, total) => Ok(Shard { number, total }),
    }
}

fn from_zero(text: &str) -> Result<Shard, String> {
    match fraction(text)? {
        (index, total) if index < total => Ok(Shard { number: index + 1, total }),
        (_, total) => Err(format!("the last index is {}. To count from 1, use --shard", total - 1)),
    }
}

fn fraction(text: &str) -> Result<(usize, usize), String> {
    let numbers = text.split_once('/').and_then(|(a, b)| a.trim().parse().ok().zip(b.trim().parse().ok()));
    numbers.filter(|(_, total)| (1..=Shards::MAX_TOTAL).contains(total)).ok_or_else(|| {
        format!("expected a shard and how many there are (1 to {}), such as 2/8", Shards::MAX_TOTAL)
    })
}
