//! Reads and replaces the files that users keep.

use std::fmt::Display;
use std::io::Write;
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
    Ok(toolcanary_text::decode_text(&bytes).replace("\r\n", "\n").replace('\r', "\n"))
}

/// For a log or a recording, which has no limit on its size.
pub fn long_text_of(path: &Path) -> Result<String, Failure> {
    let text = toolcanary_text::decode_text(&std::fs::read(path).map_err(|error| problem(path, error))?);
    Ok(if text.contains('\n') { text } else { text.replace('\r', "\n") })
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

/// In one step, so that a failure leaves the user's edits as they were.
pub fn replace(path: &Path, content: impl AsRef<[u8]>) -> std::io::Result<()> {
    let real = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let draft = real.with_extension(format!("{}.draft", std::process::id()));
    let mut file = std::fs::File::create_new(&draft)?;
    let kept_mode = real.metadata().map_or(Ok(()), |old| file.set_permissions(old.permissions()));
    let written = kept_mode.and_then(|()| file.write_all(content.as_ref())).and_then(|()| file.sync_data());
    written.and_then(|()| std::fs::rename(&draft, &real)).inspect_err(|_| drop(std::fs::remove_file(&draft)))
}
