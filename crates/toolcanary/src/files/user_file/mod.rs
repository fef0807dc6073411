//! Reads and replaces the files that users keep.

mod writing;

use std::fmt::Display;
use std::path::Path;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use toml_parser::lexer::TokenKind;
use toolcanary_contract::{nearest_name, suggestion};
use toolcanary_text::{Editable, decode_text, printable};

pub use self::writing::{Destination, append, replace, update};
use crate::exit::Failure;
use crate::files::state_dir::read_small_file;

/// Bad input in a file, told after its name.
pub fn problem(path: &Path, problem: impl Display) -> Failure {
    Failure::bad_input(format!("{}: {problem}", shown(path)))
}

/// A path as a message shows it. Its parts may have been named by a target.
pub fn shown(path: &Path) -> String {
    printable(&path.to_string_lossy())
}

/// The text of a file of settings or of stored data, whatever its line ends. See [`checked_text`].
pub fn text_of(path: &Path) -> Result<String, Failure> {
    checked_text(path, &logged(path, read_small_file(path))?)
}

/// The text of prose or source code, where a stray byte does no harm.
pub fn lossy_text_of(path: &Path) -> Result<String, Failure> {
    Ok(lossy_text(&logged(path, read_small_file(path))?))
}

/// What reading the file at `path` gave, with its name in the log or in the error.
pub fn logged(path: &Path, read: std::io::Result<Vec<u8>>) -> Result<Vec<u8>, Failure> {
    let content = read.map_err(|error| problem(path, error))?;
    tracing::debug!(file = %path.display(), bytes = content.len(), "a file was read");
    Ok(content)
}

fn lossy_text(content: &[u8]) -> String {
    decode_text(content).replace("\r\n", "\n").replace('\r', "\n")
}

/// Decodes what the file at `path` holds. A stray byte may stand in a TOML comment. Anywhere else it is
/// refused, since a name or a pattern with U+FFFD in it would silently match nothing.
pub fn checked_text(path: &Path, content: &[u8]) -> Result<String, Failure> {
    let text = lossy_text(content);
    let refuse = |offset, cause| Err(problem(path, format!("line {}: {cause}", line_at(&text, offset))));
    if let Some(offset) = text.find('\0') {
        let cause = "it has a zero byte, as UTF-16 with no byte order mark does. Save it as UTF-8.";
        return refuse(offset, cause);
    }
    if !text.contains(char::REPLACEMENT_CHARACTER)
        || Editable::open(content).is_some_and(|file| file.text == decode_text(content))
    {
        return Ok(text);
    }
    for token in toml_parser::Source::new(&text).lex().filter(|token| token.kind() != TokenKind::Comment) {
        let start = token.span().start();
        let end = token.span().end();
        if let Some(offset) = text.get(start..end).and_then(|part| part.find(char::REPLACEMENT_CHARACTER)) {
            return refuse(start + offset, "it has a byte that is not valid UTF-8. Save it as UTF-8.");
        }
    }
    Ok(text)
}

/// The text of a log or a recording, which has no limit on its size.
pub fn long_text_of(path: &Path) -> Result<String, Failure> {
    let text = decode_text(&logged(path, std::fs::read(path))?);
    Ok(if text.contains('\n') { text } else { text.replace('\r', "\n") })
}

/// Parses a TOML file of this `version`. One that states none is of the first.
pub fn parse<T: DeserializeOwned>(path: &Path, text: &str, version: u32) -> Result<T, Failure> {
    #[derive(Deserialize)]
    struct Versioned {
        version: Option<u32>,
    }
    let stated: Versioned = toml::from_str(text).map_err(|error| problem(path, with_cause(&error, text)))?;
    if let Some(other) = stated.version.filter(|other| *other != version) {
        let why = format!("it is of version {other}, and this toolcanary reads version {version}");
        return Err(problem(path, why));
    }
    toml::from_str(text).map_err(|error| problem(path, with_suggestion(&error)))
}

/// The number of the line that holds a byte offset.
pub fn line_at(text: &str, offset: usize) -> usize {
    1 + text.bytes().take(offset).filter(|byte| *byte == b'\n').count()
}

/// Names a space that only looks like one, which the parser's message would not show.
fn with_cause(error: &toml::de::Error, text: &str) -> String {
    let line =
        error.span().and_then(|span| text.lines().nth(line_at(text, span.start) - 1)).unwrap_or_default();
    match line.chars().find(|character| character.is_whitespace() && !character.is_ascii()) {
        Some(space) => {
            format!("{error}That line has U+{:04X}, which TOML does not take for a space.", u32::from(space))
        }
        None => error.to_string(),
    }
}

/// Offers the nearest name for an unknown key or value. Serde's message lists the known ones already.
fn with_suggestion(error: &toml::de::Error) -> String {
    let names: Vec<&str> = error.message().split('`').skip(1).step_by(2).collect();
    match names.split_first() {
        Some((name, known))
            if error.message().starts_with("unknown") && nearest_name(name, known).is_some() =>
        {
            format!("{error}{}", suggestion(name, known).trim_start())
        }
        _ => error.to_string(),
    }
}
