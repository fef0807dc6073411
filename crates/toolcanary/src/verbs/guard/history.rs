//! `guard history`.

use toolcanary_guard::HistoryReader;

use crate::cli::guard::{HistoryArguments, HistoryFormat};
use crate::exit::{Failure, Status};
use crate::files::user_file::{self, Destination, problem};
use crate::output;
use crate::verbs::audit::{files_of, given_or_default_log};

pub fn run(arguments: &HistoryArguments) -> Result<Status, Failure> {
    let log = given_or_default_log(arguments.log.as_deref())?;
    let mut reader = HistoryReader::new(arguments.since);
    let mut status = Status::Clean;
    for file in files_of(&log)? {
        let text = user_file::long_text_of(&file)?;
        let lines =
            text.lines().enumerate().filter(|(_, line)| !line.trim_matches(|it: char| it <= ' ').is_empty());
        let faults: Vec<_> =
            lines.filter_map(|(index, line)| Some((index + 1, reader.read(line).err()?))).collect();
        if let Some((line, why)) = faults.first() {
            let why = format!("line {line} is left out, since {why}. Lines left out: {}", faults.len());
            status = output::announce(&problem(&file, why));
        }
    }
    let history = reader.finish();
    let text = match arguments.format {
        HistoryFormat::Text if history.days.is_empty() => "The log shows no call in that time.\n".to_owned(),
        HistoryFormat::Text => history.to_text(),
        HistoryFormat::Json => history.to_json(),
        HistoryFormat::Html => history.to_html(),
    };
    match &arguments.output {
        Some(path) => Destination::open(path)
            .and_then(|it| it.write(text.as_bytes()))
            .map_err(|it| problem(path, it))?,
        None => output::print(&text)?,
    }
    Ok(status)
}
