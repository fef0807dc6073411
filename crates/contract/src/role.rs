//! What an argument is for, as its name and description tell it.

use serde::{Deserialize, Serialize};
use toolcanary_text::{is_listed, name_words, pattern};

use crate::schema::{Argument, Segment};

/// The last words of the names of arguments that hold a file's content.
const CONTENT_NAMES: &str = "content data document doc body config input payload blob byte archive bundle \
    image attachment upload state snapshot feed manifest pdf docx xlsx zip tar workbook picture";

/// What an argument is for.
///
/// A role guides benign values and tells a capability from a flaw. It never decides which probes are sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    File,
    Folder,
    Repository,
    Url,
    Host,
    /// A command line, or the program to run.
    Command,
    /// A program's text.
    Code,
    /// Options for a program.
    Options,
    /// A SQL statement, or a part of one.
    Sql,
    /// How long to wait.
    Wait,
    /// A template's text.
    Template,
    /// A password or a key.
    Secret,
    /// The text of a file in some format, such as XML.
    Document,
    /// A file's bytes, in base64.
    Base64,
    /// A file, as a `data:` URL.
    DataUrl,
    /// A name or an id.
    Name,
    Text,
}

impl Role {
    pub fn is_path(self) -> bool {
        matches!(self, Self::File | Self::Folder | Self::Repository)
    }

    /// What can be given to an argument that is run, and asks for nothing but a short answer.
    pub fn harmless_values(self) -> &'static [&'static str] {
        match self {
            Self::Command => &["echo sample", "ls", "version", "status", "--help"],
            Self::Code => &["1", "print(1)"],
            _ => &[],
        }
    }

    /// Whether the argument is one that a tool is asked to run.
    pub fn is_run(self) -> bool {
        matches!(self, Self::Command | Self::Code)
    }

    /// Guesses a role. `tool` is the tool's name and description, in lower case, and `is_only_text` says that
    /// no other argument takes text.
    pub(crate) fn infer(argument: &Argument, tool: &str, is_only_text: bool) -> Self {
        let words = name_words(&argument.name);
        let has = |list: &str| words.iter().any(|word| is_listed(word, list));
        let ends_in = |list: &str| words.last().is_some_and(|word| is_listed(word, list));
        let about = argument.description.to_lowercase();
        let in_map = matches!(argument.position.0.last(), Some(Segment::Key | Segment::AnyValue));
        let is_key = matches!(argument.position.0.last(), Some(Segment::Key));

        if has("timeout delay duration sleep wait interval second sec ms millisecond") {
            return Self::Wait;
        }
        if !argument.takes_text {
            return Self::Text;
        }
        if ends_in("arg argv argument flag option switch")
            && (!in_map || ends_in("flag") || pattern!(r"command.line|\bflags?\b|\bcli\b").is_match(&about))
        {
            return Self::Options;
        }
        if in_map {
            return if is_key { Self::Name } else { Self::Text };
        }
        if let Some(role) = Self::of_content(argument, &words, &about, tool, is_only_text) {
            return role;
        }
        if ends_in("url uri href endpoint link webhook website")
            || matches!(argument.format.as_deref(), Some("uri" | "url" | "iri"))
        {
            return Self::Url;
        }
        if ends_in("host hostname domain ip") {
            return Self::Host;
        }
        if ends_in("command cmd cmdline commandline program executable binary shell")
            || ends_in("line") && has("command")
        {
            return Self::Command;
        }
        let says_path = pattern!(r"^\W*([[:word:]]+[[:^word:]]+){0,4}?(path|directory|folder)\b");
        if ends_in("path file filepath pathname dir directory folder cwd root workdir dirpath")
            || says_path.is_match(&about) && !ends_in("name id filename key content pattern query text")
            || ends_in("source destination src dest dst") && pattern!(r"file|director").is_match(tool)
        {
            return Self::of_path(&words, &about, tool);
        }
        let runs_sql = || {
            pattern!(
                r"(run|execut)\w*\W+([[:word:]]+[[:^word:]]+){0,4}(sql\w*|select)\b|\bsql (quer|statement)"
            )
        };
        if has("sql") && !ends_in("name id table")
            || ends_in("where clause")
            || ends_in("query statement stmt condition filter")
                && pattern!(r"\bsql\b|\bwhere clause").is_match(&about)
            || ends_in("query statement stmt") && runs_sql().is_match(tool)
        {
            return Self::Sql;
        }
        if ends_in("code script snippet source expression")
            && pattern!(r"(run|execut|eval)\w*\W+([[:word:]]+[[:^word:]]+){0,4}(code|script|snippet|program)")
                .is_match(tool)
        {
            return Self::Code;
        }
        if pattern!(r"^\W*([[:word:]]+[[:^word:]]+){0,2}?(url|uri)\b").is_match(&about) {
            return Self::Url;
        }
        if pattern!(r"^\W*([[:word:]]+[[:^word:]]+){0,3}?command\W+(\w+\W+)?to (run|execute)")
            .is_match(&about)
        {
            return Self::Command;
        }
        if ends_in("name id filename key slug") { Self::Name } else { Self::Text }
    }

    /// The role of an argument that holds a file's content, a template or a secret.
    fn of_content(
        argument: &Argument,
        words: &[String],
        about: &str,
        tool: &str,
        is_only_text: bool,
    ) -> Option<Self> {
        let last = words.last()?.as_str();
        if ["path", "dir", "folder", "name", "filename", "id", "type", "format"].contains(&last) {
            return None;
        }
        let name = words.join(" ");
        let own_words = format!("{name} {about}");
        let holds_content = is_listed(last, CONTENT_NAMES);
        let encodes = pattern!(r"(return|as|into|to) (an? )?(base ?64|data ur)|^\S*encode");
        // What the tool says of a format can only be about the argument that holds content.
        let is_about_it = holds_content || is_only_text && !encodes.is_match(tool);
        let said = if is_about_it { &format!("{own_words} {tool}") } else { &own_words };
        let secret =
            pattern!(r"\b(password|passwd|passphrase|secret|api key|apikey|private key|credential)$");
        let format = pattern!(r"(^|[^a-z])(xml|yaml|yml|csv|svg|har|json)\b");
        if pattern!(r"\bdata[ :_-]{0,2}ur[li]").is_match(said) {
            Some(Self::DataUrl)
        } else if pattern!(r"base ?64|\bb ?64").is_match(said)
            || matches!(argument.format.as_deref(), Some("byte" | "base64" | "binary"))
        {
            Some(Self::Base64)
        } else if last == "template" {
            Some(Self::Template)
        } else if secret.is_match(&name) {
            Some(Self::Secret)
        } else if !pattern!(r"\b(path|file|url|directory)\b").is_match(&own_words)
            && format.is_match(if holds_content { said } else { &name })
        {
            Some(Self::Document)
        } else {
            None
        }
    }

    fn of_path(words: &[String], about: &str, tool: &str) -> Self {
        let own_words = format!("{} {about}", words.join(" "));
        let first = pattern!(
            r"\b(repo|repository)\b|\b(dir|dirpath|director(?:y|ies)|folders?|cwd|root|workdir|project)\b",
            r"|\bfile"
        );
        match first.captures(&own_words) {
            Some(found) if found.get(1).is_some() => Self::Repository,
            Some(found) if found.get(2).is_some() => Self::Folder,
            Some(_) => Self::File,
            None if pattern!(r"^\S*(dir|folder|tree|list|search|find|walk|scan)").is_match(tool) => {
                Self::Folder
            }
            None => Self::File,
        }
    }
}
