//! Reads JSON, TOML and YAML as people save them, and remembers which line each part is on.

use std::collections::HashMap;
use std::fmt;
use std::io::Read;
use std::path::{Path, PathBuf};

use jsonc_parser::common::Ranged;
use jsonc_parser::{CollectOptions, ParseOptions, ast};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;
use serde_saphyr::Spanned;
use sha2::{Digest, Sha256};
use toml::de::{DeTable, DeValue};
use toolcanary_text::{decode_text, printable};

/// A file is read whole, so this bounds the memory.
pub(crate) const MAX_FILE_BYTES: u64 = 64 << 20;
/// How deep the parts are whose lines are remembered: enough for a variable of a server of a project.
const MAX_LINE_DEPTH: usize = 6;
/// A pointer is copied for each part below it, so a long one would multiply a file's size.
pub(crate) const MAX_POINTER: usize = 1024;

/// What is wrong with a file. It never quotes the file, which may hold secrets.
#[derive(Clone, Debug, thiserror::Error)]
pub struct FileProblem {
    pub file: PathBuf,
    pub line: Option<usize>,
    pub message: String,
}

impl FileProblem {
    /// A problem of the whole file.
    pub(crate) fn new(file: &Path, message: impl fmt::Display) -> Self {
        Self { file: file.to_owned(), line: None, message: message.to_string() }
    }

    pub(crate) fn at(file: &Path, line: usize, message: impl fmt::Display) -> Self {
        Self { line: Some(line), ..Self::new(file, message) }
    }
}

impl fmt::Display for FileProblem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let file = printable(&self.file.to_string_lossy());
        match self.line {
            Some(line) => write!(f, "{file}:{line}: {}", self.message),
            None => write!(f, "{file}: {}", self.message),
        }
    }
}

/// The file's text, whatever its line ends.
pub(crate) fn text_of(file: &Path) -> Result<String, FileProblem> {
    text_in(file, &bytes_of(file)?)
}

/// The same, for a file whose bytes are at hand.
pub(crate) fn text_in(file: &Path, bytes: &[u8]) -> Result<String, FileProblem> {
    let text = plain_text(bytes);
    if text.chars().take(2).any(|it| it == '\0') {
        let message = "it has a zero byte, as UTF-16 with no byte order mark does. Save it as UTF-8.";
        return Err(FileProblem::new(file, message));
    }
    Ok(text)
}

pub(crate) fn plain_text(bytes: &[u8]) -> String {
    with_plain_line_ends(&decode_text(bytes))
}

/// A digest of a file's text, whatever its line ends. In a file that is not text, each byte counts as a
/// character.
pub(crate) fn digest(bytes: &[u8]) -> String {
    let is_text =
        str::from_utf8(bytes).is_ok() || bytes.starts_with(b"\xFF\xFE") || bytes.starts_with(b"\xFE\xFF");
    let text = if is_text { decode_text(bytes) } else { bytes.iter().copied().map(char::from).collect() };
    data_encoding::HEXLOWER.encode(&Sha256::digest(with_plain_line_ends(&text)))
}

pub(crate) fn bytes_of(file: &Path) -> Result<Vec<u8>, FileProblem> {
    let mut bytes = Vec::new();
    let read =
        std::fs::File::open(file).and_then(|opened| opened.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes));
    if read.map_err(|error| FileProblem::new(file, error))? as u64 > MAX_FILE_BYTES {
        return Err(FileProblem::new(file, format!("it is larger than {} MiB", MAX_FILE_BYTES >> 20)));
    }
    Ok(bytes)
}

fn with_plain_line_ends(text: &str) -> String {
    let text = text.replace("\r\n", "\n");
    // In a file that has other line ends, a lone return may be there to hide text.
    let text = if text.contains('\n') { text } else { text.replace('\r', "\n") };
    text.trim_start_matches('\u{feff}').trim_end_matches(['\u{1a}', '\0']).to_owned()
}

/// Gives the line of any offset in a text.
#[derive(Default)]
pub(crate) struct Lines(Vec<usize>);

impl Lines {
    pub fn of(text: &str) -> Self {
        Self(text.match_indices('\n').map(|(offset, _)| offset).collect())
    }

    pub fn at(&self, offset: usize) -> usize {
        1 + self.0.partition_point(|end| *end < offset)
    }
}

/// How a file is written, by its extension.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Syntax {
    Json,
    Toml,
    Yaml,
}

impl Syntax {
    pub fn of(file: &Path) -> Self {
        match file.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            Some("toml") => Self::Toml,
            Some("yaml" | "yml") => Self::Yaml,
            _ => Self::Json,
        }
    }
}

/// The entries of the configs that are written in YAML, which are its only parts whose lines are kept.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct YamlEntries {
    extensions: HashMap<String, Spanned<IgnoredAny>>,
    mcp_servers: Vec<Spanned<IgnoredAny>>,
}

/// A parsed file.
pub(crate) struct Document {
    pub root: Value,
    /// The line of each part, by its JSON pointer.
    lines: HashMap<String, usize>,
}

/// The JSON pointer of `key` within `pointer`.
pub(crate) fn join(pointer: &str, key: &str) -> String {
    format!("{pointer}/{}", key.replace('~', "~0").replace('/', "~1"))
}

impl Document {
    pub fn parse(file: &Path, text: &str) -> Result<Self, FileProblem> {
        let lines = Lines::of(text);
        let mut document = Self { root: Value::Null, lines: HashMap::new() };
        if Syntax::of(file) == Syntax::Yaml {
            return Self::parse_yaml(file, text);
        }
        if Syntax::of(file) == Syntax::Toml {
            let problem = |error: toml::de::Error| {
                let line = error.span().map(|it| lines.at(it.start));
                FileProblem { line, ..FileProblem::new(file, error.message()) }
            };
            document.root = toml::from_str(text).map_err(problem)?;
            document.note_table(DeTable::parse(text).map_err(problem)?.get_ref(), "", 0, &lines);
            return Ok(document);
        }
        let options = ParseOptions {
            allow_missing_commas: false,
            allow_loose_object_property_names: false,
            ..ParseOptions::default()
        };
        let parsed = jsonc_parser::parse_to_ast(text, &CollectOptions::default(), &options);
        let problem = |error: jsonc_parser::errors::ParseError| {
            let message = format!("it is not valid JSON: {}", error.kind());
            FileProblem::at(file, lines.at(error.range().start), message)
        };
        if let Some(value) = parsed.map_err(problem)?.value {
            document.note_json(&value, "", 0, &lines);
            document.root = value.into();
        }
        Ok(document)
    }

    fn parse_yaml(file: &Path, text: &str) -> Result<Self, FileProblem> {
        // The parser's own message quotes the file.
        let root = serde_saphyr::from_str(text).map_err(|error| FileProblem {
            line: error.location().map(|it| it.line() as usize),
            ..FileProblem::new(file, "it is not valid YAML")
        })?;
        let YamlEntries { extensions, mcp_servers } = serde_saphyr::from_str(text).unwrap_or_default();
        let by_name = extensions.into_iter().map(|(name, entry)| (join("/extensions", &name), entry));
        let by_index =
            mcp_servers.into_iter().enumerate().map(|(at, entry)| (format!("/mcpServers/{at}"), entry));
        let lines =
            by_name.chain(by_index).map(|(pointer, entry)| (pointer, entry.referenced.line() as usize));
        Ok(Self { root, lines: lines.collect() })
    }

    /// The line of that part, or of the nearest one around it.
    pub fn line_of(&self, mut pointer: &str) -> usize {
        loop {
            match (self.lines.get(pointer), pointer.rsplit_once('/')) {
                (Some(line), _) => return *line,
                (None, Some((outer, _))) => pointer = outer,
                (None, None) => return 1,
            }
        }
    }

    fn note_json(&mut self, value: &ast::Value, pointer: &str, depth: usize, lines: &Lines) {
        if depth == MAX_LINE_DEPTH || pointer.len() > MAX_POINTER {
            return;
        }
        let mut note = |pointer: String, offset: usize, part: &ast::Value| {
            self.note_json(part, &pointer, depth + 1, lines);
            self.lines.insert(pointer, lines.at(offset));
        };
        for property in value.as_object().iter().flat_map(|object| &object.properties) {
            note(join(pointer, property.name.as_str()), property.start(), &property.value);
        }
        for (index, item) in value.as_array().iter().flat_map(|array| &array.elements).enumerate() {
            note(format!("{pointer}/{index}"), item.start(), item);
        }
    }

    fn note_table(&mut self, table: &DeTable, pointer: &str, depth: usize, lines: &Lines) {
        if depth == MAX_LINE_DEPTH || pointer.len() > MAX_POINTER {
            return;
        }
        for (key, value) in table.iter() {
            let pointer = join(pointer, key.get_ref());
            if let DeValue::Table(inner) = value.get_ref() {
                self.note_table(inner, &pointer, depth + 1, lines);
            }
            self.lines.insert(pointer, lines.at(key.span().start));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_lies_under_a_long_key_has_that_key_s_line() {
        let key = "k".repeat(MAX_POINTER);
        let json = format!("\n{{\"{key}\": {{\n\"a\": 1}}}}");
        for (file, text) in [("a.json", json), ("a.toml", format!("\n[{key}]\na = 1"))] {
            let document = Document::parse(file.as_ref(), &text).unwrap();
            assert_eq!((document.lines.len(), document.line_of(&format!("/{key}/a"))), (1, 2));
        }
    }
}
