//! `guard learn`: drafts a policy from saved runs, reports or logs.

use std::path::{Path, PathBuf};

use serde_json::Value;
use toolcanary_guard::Draft;

use crate::exit::{Failure, Status};
use crate::files::folders::current_folder;
use crate::files::user_file::{self, problem, shown};
use crate::output;
use crate::settings::policies::PROJECT_FILE;
use crate::state::runs::{self, Run};

pub fn run(files: &[PathBuf], destination: Option<&Path>) -> Result<Status, Failure> {
    let mut draft = Draft::default();
    if files.is_empty() {
        let none = |error| {
            Failure::bad_input(format!(
                "no saved run can be read here ({error}). \
                 Run `toolcanary fuzz` first, or name a report or a log."
            ))
        };
        for (name, content) in runs::all(&current_folder()?).map_err(none)? {
            add(&mut draft, Path::new(&name), &toolcanary_text::decode_text(&content))?;
        }
    }
    for file in files.iter().flat_map(|file| toolcanary_guard::log_files(file)) {
        add(&mut draft, &file, &user_file::long_text_of(&file)?)?;
    }
    if draft.is_empty() {
        let why = "there is nothing to learn from: no finding, no tool and no allowed call";
        return Err(Failure::bad_input(why));
    }
    let text = draft.into_text();
    let Some(destination) = destination else { return output::print(&text).map(|()| Status::Clean) };
    user_file::update(destination, |old| match old {
        Some(_) => Err(problem(destination, "it exists, and you may have edited it. Name a new file.")),
        None => Ok(Some(text.clone().into_bytes())),
    })?;
    let file = shown(destination);
    output::tell("wrote", &format!("{file}. Use it with --policy {file}, or name it {PROJECT_FILE}."));
    Ok(Status::Clean)
}

fn add(draft: &mut Draft, file: &Path, text: &str) -> Result<(), Failure> {
    let whole: Value = serde_json::from_str(text).unwrap_or_default();
    if whole["format_version"].as_u64() > Some(runs::FORMAT_VERSION) {
        return Err(problem(file, "it needs a later toolcanary"));
    }
    if whole["report"].is_object() {
        let run: Run = serde_json::from_value(whole).map_err(|error| problem(file, error))?;
        draft.add_run(&run.report, &run.tools);
    } else if whole["findings"].is_array() {
        draft.add_run(&serde_json::from_value(whole).map_err(|error| problem(file, error))?, &[]);
    } else {
        let records = text.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        let mut records = records.filter(|record| record["event"].is_string()).peekable();
        if records.peek().is_none() {
            return Err(problem(file, "it is not a saved run, a JSON report of `fuzz` or a guard's log"));
        }
        for record in records {
            draft.add_record(&record);
        }
    }
    Ok(())
}
