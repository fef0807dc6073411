//! Reads the TOML files that users write.

use std::fmt::Display;
use std::path::Path;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use toolcanary_contract::suggestion;

use crate::exit::Failure;
use crate::state::read_small_file;

pub fn problem(path: &Path, problem: impl Display) -> Failure {
    Failure::bad_input(format!("{}: {problem}", path.display()))
}

/// The file's text, whatever its encoding and line ends.
pub fn text_of(path: &Path) -> Result<String, Failure> {
    let bytes = read_small_file(path).map_err(|error| problem(path, error))?;
    Ok(toolcanary_sandbox::decode_text(&bytes).replace("\r\n", "\n").replace('\r', "\n"))
}

/// A file that states no version is of the first.
pub fn parse<T: DeserializeOwned>(path: &Path, text: &str, version: u32) -> Result<T, Failure> {
    #[derive(Deserialize)]
    struct Versioned {
        version: Option<u32>,
    }
    match toml::from_str::<Versioned>(text).map_err(|error| problem(path, error))?.version {
        Some(other) if other != version => Err(problem(
            path,
            format!("it is of version {other}, and this toolcanary reads version {version}"),
        )),
        _ => toml::from_str(text).map_err(|error| problem(path, with_suggestion(&error))),
    }
}

pub fn line_at(text: &str, offset: usize) -> usize {
    1 + text.bytes().take(offset).filter(|byte| *byte == b'\n').count()
}

fn with_suggestion(error: &toml::de::Error) -> String {
    let mut names = error.message().split('`').skip(1).step_by(2);
    let unknown = names.next().filter(|_| error.message().starts_with("unknown"));
    let nearest =
        unknown.map(|name| suggestion(name, &names.collect::<Vec<_>>())).filter(|it| it.contains("Did you"));
    format!("{error}{}", nearest.unwrap_or_default().trim_start())
}
