//! Joins the reports of a run's shards.

use std::collections::{BTreeMap, BTreeSet};

use crate::report::Report;
use crate::servers::{ServerReport, Shards};
use crate::wording::some_of;

/// Why reports cannot be joined. Each error names the files that it is about.
#[derive(Debug, thiserror::Error)]
pub enum MergeError {
    #[error("there is no report to merge")]
    Nothing,
    #[error("{0} is not a report of `fuzz --all`")]
    NotOfMany(String),
    #[error("{0} cannot be merged: its servers are not those of its shards. Give the shards' own reports.")]
    Unsound(String),
    #[error("{first} and {second} both hold shard {shard}. Leave one of them out.")]
    Duplicate { first: String, second: String, shard: usize },
    #[error("{first} and {second} are not of the same run: {difference}")]
    Mismatch { first: String, second: String, difference: String },
}

/// Joins reports, each given with the name of its file. The servers of a missing shard get rows as untested.
pub fn merge(reports: Vec<(String, Report)>) -> Result<Report, MergeError> {
    let mut whole: Option<(&String, Shards)> = None;
    let mut holders: BTreeMap<usize, &String> = BTreeMap::new();
    for (file, report) in &reports {
        let shards = report.shards.as_ref().ok_or_else(|| MergeError::NotOfMany(file.clone()))?;
        if !is_sound(report, shards) {
            return Err(MergeError::Unsound(file.clone()));
        }
        let (first, whole) = whole.get_or_insert_with(|| (file, shards.clone()));
        if let Some(difference) = difference(whole, shards) {
            return Err(MergeError::Mismatch { first: first.clone(), second: file.clone(), difference });
        }
        for &shard in &shards.included {
            if let Some(first) = holders.insert(shard, file) {
                return Err(MergeError::Duplicate { first: first.clone(), second: file.clone(), shard });
            }
        }
        whole.included.extend(&shards.included);
    }
    let (_, shards) = whole.ok_or(MergeError::Nothing)?;
    let mut merged = Report::of_many(shards.clone());
    merged.compared = reports.iter().all(|(_, report)| report.compared);
    for (_, report) in reports {
        merged.absorb(report);
    }
    for (index, name) in shards.servers.iter().enumerate().filter(|(index, _)| !shards.includes(*index)) {
        let error = Some(format!("the report of shard {} of {} is missing", shards.of(index), shards.total));
        merged.servers.push(ServerReport { name: name.clone(), error, ..ServerReport::default() });
    }
    merged.conclude_servers();
    let missing: Vec<usize> = (1..=shards.total).filter(|it| !shards.included.contains(it)).collect();
    if !missing.is_empty() {
        let lack = format!("Missing shards: {} (of {}, counted from 1).", some_of(&missing), shards.total);
        merged.error = Some(merged.error.take().map_or(lack.clone(), |error| format!("{error}. {lack}")));
        merged.complete = false;
    }
    Ok(merged)
}

fn names_in(shards: &Shards) -> BTreeSet<&String> {
    shards.servers.iter().enumerate().filter(|(index, _)| shards.includes(*index)).map(|it| it.1).collect()
}

fn is_sound(report: &Report, shards: &Shards) -> bool {
    let rows: BTreeSet<&String> = report.servers.iter().map(|row| &row.name).collect();
    (1..=Shards::MAX_TOTAL).contains(&shards.total)
        && shards.included.iter().all(|shard| (1..=shards.total).contains(shard))
        && rows.len() == report.servers.len()
        && rows == names_in(shards)
}

fn difference(first: &Shards, second: &Shards) -> Option<String> {
    if first.total != second.total {
        Some(format!("one is of {} shards, and the other of {}", first.total, second.total))
    } else if first.servers != second.servers {
        Some("their lists of servers differ".to_owned())
    } else if first.plan != second.plan {
        Some("their servers' commands, their settings or their releases of toolcanary differ".to_owned())
    } else {
        None
    }
}
