//! Checks each process's chain of hashes.

use std::collections::HashMap;
use std::io::{BufRead, BufReader};
use std::path::Path;

use serde::Deserialize;

use super::{FORMAT_VERSION, HASH_KEY, OLDER_FILES, log_files};
use crate::error::Error;

const MAX_NOTES: usize = 100;

/// What a check of a log has found.
#[derive(Debug, Default)]
pub struct Verified {
    pub records: u64,
    pub processes: usize,
    /// Signs that it was changed, each with its file and line.
    pub breaks: Vec<String>,
    /// What a kill, a full disk or rotation can explain.
    pub warnings: Vec<String>,
}

/// The fields that chain a record to the one before it.
#[derive(Deserialize)]
struct ChainLink {
    format_version: u64,
    process: String,
    number: u64,
    event: String,
    previous: String,
    hash: String,
}

/// Reads the log with the files that it has been rotated into.
pub fn verify_log(path: &Path) -> Result<Verified, Error> {
    let files = log_files(path);
    let mut verified = Verified::default();
    let mut last: HashMap<String, ChainLink> = HashMap::new();
    for file in &files {
        let reader = BufReader::new(std::fs::File::open(file).map_err(Error::at(file))?);
        for (index, line) in reader.split(b'\n').enumerate() {
            let line = String::from_utf8_lossy(&line.map_err(Error::at(file))?).trim_end().to_owned();
            let note = |list: &mut Vec<String>, what: &str| {
                if list.len() < MAX_NOTES {
                    list.push(format!("{}:{}: {what}", file.display(), index + 1));
                }
            };
            let link = match serde_json::from_str::<ChainLink>(&line) {
                Ok(link) if link.format_version > FORMAT_VERSION => {
                    return Err(Error::Input(format!("{} needs a later toolcanary", file.display())));
                }
                Ok(link) => link,
                Err(_) if line.is_empty() => continue,
                Err(error) if error.is_eof() => {
                    note(&mut verified.warnings, "this record was cut short");
                    continue;
                }
                Err(_) => {
                    note(&mut verified.breaks, "this is not a record");
                    continue;
                }
            };
            let content = line.strip_suffix(&format!("{HASH_KEY}{}\"}}", link.hash));
            if content.is_none_or(|content| crate::ids::digest(content) != link.hash) {
                note(&mut verified.breaks, "this record has been changed");
            }
            match last.get(&link.process) {
                Some(before)
                    if before.hash == link.previous && before.number.checked_add(1) == Some(link.number) => {}
                None if link.number == 0 => {}
                None if files.len() > OLDER_FILES => {
                    note(&mut verified.warnings, "this process's earlier records have been rotated away")
                }
                _ => note(&mut verified.breaks, "a record before this one is missing or out of order"),
            }
            verified.records += 1;
            last.insert(link.process.clone(), link);
        }
    }
    verified.processes = last.len();
    let open = last.values().filter(|link| link.event != "end").count();
    if open > 0 {
        verified.warnings.push(format!(
            "Processes with no last record: {open}. \
             They still run, or were killed, or their latest records are gone."
        ));
    }
    Ok(verified)
}

#[cfg(test)]
mod tests {
    #[test]
    fn no_record_follows_the_greatest_number() {
        let record = |number| {
            serde_json::json!({
                "format_version": 1, "process": "p", "number": number, "event": "end", "previous": "",
                "hash": "",
            })
        };
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, format!("{}\n{}\n", record(u64::MAX), record(0))).unwrap();
        let breaks = super::verify_log(file.path()).unwrap().breaks;
        assert!(breaks.iter().any(|it| it.contains(":2: a record before this one is missing")), "{breaks:?}");
    }
}
