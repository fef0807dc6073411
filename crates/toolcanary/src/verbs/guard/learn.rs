//! `guard learn`: drafts a policy from saved runs, reports or logs.

use std::path::{Path, PathBuf};

use serde_json::Value;
use toolcanary_guard::{Draft, Needs};
use toolcanary_report::some_of;

use super::entry;
use crate::cli::confine::{DraftFormat, LearnArguments};
use crate::exit::{Failure, Status};
use crate::files::folders::current_folder;
use crate::files::user_file::{self, problem, shown};
use crate::output;
use crate::state::runs::{self, Run};

/// What has been read so far.
struct Lessons<'a> {
    draft: Draft,
    needs: Vec<Needs>,
    /// The server that the user has chosen, and the names of all that were met.
    wanted: Option<&'a str>,
    names: Vec<String>,
}

pub fn run(arguments: &LearnArguments) -> Result<Status, Failure> {
    let Lessons { draft, needs, .. } = read(&arguments.files, arguments.server.as_deref())?;
    let (text, usage) = match arguments.format {
        DraftFormat::Policy if draft.is_empty() && needs.is_empty() => {
            let why = "there is nothing to learn from: no finding, no tool and no allowed call";
            return Err(Failure::bad_input(why));
        }
        DraftFormat::Policy => (draft.into_text(&needs)?, "toolcanary guard --policy"),
        DraftFormat::SandboxRuntime => (for_sandbox_runtime(&needs)?, "srt --settings"),
    };
    let Some(destination) = &arguments.output else { return output::print(&text).map(|()| Status::Clean) };
    user_file::update(destination, |old| match old {
        Some(_) => Err(problem(destination, "it exists, and you may have edited it. Name a new file.")),
        None => Ok(Some(text.clone().into_bytes())),
    })?;
    let file = shown(destination);
    output::tell("wrote", &format!("{file}. Read it, and then use it with: {usage} {file} -- COMMAND"));
    Ok(Status::Clean)
}

fn for_sandbox_runtime(needs: &[Needs]) -> Result<String, Failure> {
    let names: Vec<&String> = needs.iter().map(|it| &it.name).collect();
    let program = entry::find("srt", Path::new("")).and_then(|it| it.canonicalize().ok());
    let package = program.iter().flat_map(|it| it.ancestors()).find(|it| it.join("package.json").is_file());
    let (settings, gaps) = match needs {
        [one] => one.for_sandbox_runtime(package),
        [] => {
            return Err(Failure::bad_input(
                "there is no behaviour profile to export. Run `toolcanary fuzz` first.",
            ));
        }
        _ => {
            let why = format!(
                "the settings are for one server. Name a report, or pass --server with one of: {}",
                some_of(&names)
            );
            return Err(Failure::bad_input(why));
        }
    };
    output::tell_each("warning", &gaps);
    Ok(settings)
}

fn read<'a>(files: &[PathBuf], wanted: Option<&'a str>) -> Result<Lessons<'a>, Failure> {
    let mut lessons = Lessons { draft: Draft::default(), needs: Vec::new(), wanted, names: Vec::new() };
    if files.is_empty() {
        let none = |error| {
            Failure::bad_input(format!(
                "no saved run can be read here ({error}). \
                 Run `toolcanary fuzz` first, or name a report or a log."
            ))
        };
        for (name, content) in runs::all(&current_folder()?).map_err(none)? {
            lessons.add(Path::new(&name), &toolcanary_text::decode_text(&content))?;
        }
    }
    for file in files.iter().flat_map(|file| toolcanary_guard::log_files(file)) {
        lessons.add(&file, &user_file::long_text_of(&file)?)?;
    }
    match wanted.filter(|wanted| lessons.names.iter().all(|name| name != wanted)) {
        Some(name) => {
            let nearest = toolcanary_contract::suggestion(name, &lessons.names);
            Err(Failure::bad_input(format!("no run is of a server named {name:?}.{nearest}")))
        }
        None => Ok(lessons),
    }
}

impl Lessons<'_> {
    fn add(&mut self, file: &Path, text: &str) -> Result<(), Failure> {
        let whole: Value = serde_json::from_str(text).unwrap_or_default();
        if whole["format_version"].as_u64() > Some(runs::FORMAT_VERSION) {
            return Err(problem(file, "it needs a later toolcanary"));
        }
        if whole["report"].is_object() {
            self.add_run(&serde_json::from_value(whole).map_err(|error| problem(file, error))?);
        } else if whole["findings"].is_array() {
            for run in Run::all_in(serde_json::from_value(whole).map_err(|error| problem(file, error))?) {
                self.add_run(&run);
            }
        } else {
            let records = text.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
            let mut records = records.filter(|record| record["event"].is_string()).peekable();
            if records.peek().is_none() {
                return Err(problem(file, "it is not a saved run, a JSON report of `fuzz` or a guard's log"));
            }
            for record in records {
                self.draft.add_record(&record);
            }
        }
        Ok(())
    }

    fn add_run(&mut self, run: &Run) {
        self.names.push(run.name().to_owned());
        if self.wanted.is_some_and(|wanted| wanted != run.name()) {
            return;
        }
        self.draft.add_run(&run.report, &run.tools);
        match run.needs() {
            Ok(needs) => self.needs.push(needs),
            Err(why) => self.draft.add_unconfined(run.name(), why),
        }
    }
}
