//! Benign values for an argument, the likeliest first.

use std::collections::{BTreeMap, HashSet, VecDeque};

use serde_json::{Value, json};
use toolcanary_contract::schema::{Argument, Position, Schema, Segment};
use toolcanary_contract::{Role, ToolContract};
use toolcanary_protocol::Tool;
use toolcanary_text::{name_words, pattern};

use super::documents::Format;
use super::env::TargetEnv;
use super::values::defang;

/// An extension, and the words in a description that suggest it.
const EXTENSIONS: &[(&str, &[&str])] = &[
    ("xlsx", &["excel", "workbook", "spreadsheet", "xlsx"]),
    ("docx", &["docx", "word document"]),
    ("pptx", &["powerpoint"]),
    ("pdf", &["pdf"]),
    ("csv", &["csv"]),
    ("md", &["markdown"]),
    ("ipynb", &["notebook"]),
    ("png", &["image", "screenshot", "png"]),
    ("svg", &["svg"]),
    ("db", &["sqlite"]),
    ("yaml", &["yaml"]),
    ("json", &["json file"]),
    ("html", &["html"]),
    ("zip", &["zip"]),
    ("wav", &["audio"]),
    ("mp4", &["video"]),
];

/// The last word of a name, and texts that such an argument tends to take.
const BY_NAME: &[(&[&str], &[&str])] = &[
    (&["timezone", "tz", "zone"], &["UTC"]),
    (&["time"], &["12:00", "2025-01-15T12:00:00Z"]),
    (&["date", "day", "since", "until", "timestamp", "at"], &["2025-01-15", "2025-01-15T12:00:00Z"]),
    (&["email", "mail", "recipient"], &["user@site.test"]),
    (&["revision", "rev", "ref", "commit", "sha", "target"], &["HEAD", "main"]),
    (&["branch", "base", "head"], &["main", "master"]),
    (&["pattern", "glob"], &["*", "a"]),
    (&["regex", "regexp"], &["a"]),
    (&["language", "lang", "locale"], &["en", "python"]),
    (&["namespace", "profile", "context"], &["default"]),
    (&["version"], &["1.0.0"]),
    (&["color", "colour"], &["#336699", "red"]),
    (&["cell"], &["A1"]),
    (&["range"], &["A1:B2"]),
    (&["sheet"], &["Sheet1", "Sheet"]),
    (&["expression", "expr", "formula"], &["1 + 1"]),
    (&["json"], &["{}"]),
    (&["encoding"], &["utf-8"]),
    (&["method"], &["GET"]),
    (&["id", "number", "count", "limit", "index"], &["1"]),
];

/// The word for a text of which nothing is known.
pub(crate) const FILLER: &str = "sample";
/// A bound on what errors can add for one argument.
const MAX_GUESSES: usize = 48;
/// A text that quotes more than this is listing data, and each example costs a call.
const MAX_EXAMPLES: usize = 8;

/// For each position of a tool, the benign values to try. The first is the current one.
pub(crate) struct Guesses(BTreeMap<Position, VecDeque<Value>>);

impl Guesses {
    pub fn new(tool: &Tool, schema: &Schema, contract: &ToolContract, env: &TargetEnv) -> Self {
        let mut guesses = BTreeMap::new();
        for (argument, (position, role)) in schema.arguments().iter().zip(&contract.roles) {
            guesses.insert(position.clone(), guesses_for(argument, *role, tool, env).into());
        }
        Self(guesses)
    }

    pub fn at(&self, position: &Position) -> Vec<Value> {
        self.0.get(position).into_iter().flatten().cloned().collect()
    }

    /// Leaves out those that could touch what a real server holds.
    pub fn drop_risky(&mut self) {
        let is_risky = |text: &str| {
            ["", ".", "*"].contains(&text)
                || text.starts_with(['/', '~'])
                || text.contains("..")
                || pattern!(r"^(CREATE|PRAGMA|1 = 1)").is_match(text)
        };
        for values in self.0.values_mut() {
            values.retain(|value| !value.as_str().is_some_and(is_risky));
        }
    }

    /// Puts the current value last, and first those of `suggested` that are new and were not just `sent`.
    pub fn move_on(&mut self, position: &Position, suggested: Vec<String>, sent: &[&str]) {
        let Some(values) = self.0.get_mut(position).filter(|values| !values.is_empty()) else { return };
        values.rotate_left(1);
        for text in suggested.into_iter().rev().filter(|text| !sent.contains(&text.as_str())).map(Value::from)
        {
            if values.len() < MAX_GUESSES && !values.contains(&text) {
                values.push_front(text);
            }
        }
    }
}

fn guesses_for(argument: &Argument, role: Role, tool: &Tool, env: &TargetEnv) -> Vec<Value> {
    let words = name_words(&argument.name);
    let has = |wanted: &[&str]| words.iter().any(|word| wanted.contains(&word.as_str()));
    if role == Role::Wait {
        if has(&["timeout"]) {
            return vec![json!(1000), json!(10)];
        }
        return vec![json!(0), json!(0.01), json!(1)];
    }
    let own =
        argument.default.iter().chain(&argument.examples).filter(|value| !value.is_null() && **value != "");
    let mut own: Vec<Value> =
        own.map(|value| value.as_str().map_or_else(|| value.clone(), |text| defang(text).into())).collect();
    if !argument.takes_text {
        own.extend(argument.choices.iter().cloned());
        if argument.takes_number {
            own.extend([1, 0, 10].map(Value::from));
        }
        return own;
    }
    let texts = |texts: &[&str]| texts.iter().map(|text| (*text).to_owned()).collect::<Vec<_>>();
    let about = format!("{} {} {}", argument.description, tool.name, tool.description).to_lowercase();
    let is_new = has(&["destination", "dest", "dst", "output", "out", "new", "save", "to"]);
    let formats = Format::wanted_by(argument, tool);
    let documents = |fallbacks: &[Format]| {
        let carried = |format: &Format| format.carried(&format.valid()?, role);
        formats.iter().chain(fallbacks).filter_map(carried).collect::<Vec<_>>()
    };
    let files = || {
        let named = formats.first().map(|format| format.extension().to_owned());
        let extension = named.or_else(|| extension_in(&about));
        let mut names = env.file_names(extension.as_deref(), is_new);
        if extension.is_some() {
            names.extend(env.file_names(None, is_new));
        }
        names
    };
    let folders = || {
        let known = [&env.working_folder].into_iter().chain(env.folders.iter().take(2)).cloned();
        env.spellings(known.chain([env.working_folder.join("sample")]))
    };
    let by_role = match role {
        Role::File => interleave(files(), folders()),
        Role::Folder | Role::Repository => interleave(folders(), files()),
        Role::Url => texts(&["http://site.test/sample", "https://site.test/sample"]),
        Role::Base64 if formats.is_empty() => {
            [texts(&["c2FtcGxl"]), documents(&[Format::Png, Format::Zip, Format::Pickle])].concat()
        }
        Role::Base64 | Role::DataUrl => documents(&[Format::Png]),
        Role::Document => documents(&[]),
        Role::Secret => texts(&["Sample-pass-1234"]),
        Role::Host => texts(&["site.test"]),
        Role::Command | Role::Code => texts(role.harmless_values()),
        Role::Sql => {
            texts(&["SELECT 1", "CREATE TABLE sample (id INTEGER)", "1 = 1", "PRAGMA user_version = 0"])
        }
        _ if argument.description.contains("selector") || has(&["selector"]) => texts(&["body", "input"]),
        _ if has(&["file", "filename"]) && !has(&["id", "key"])
            || argument.position.0.last() == Some(&Segment::Key) && has(&["file"]) =>
        {
            files().into_iter().filter(|name| !name.starts_with('/')).collect()
        }
        _ => Vec::new(),
    };
    if role == Role::Command {
        // An example of a command is not ours to run.
        return by_role.into_iter().map(Value::from).collect();
    }
    let named = |(names, _): &&(&[&str], &[&str])| {
        // In `branch_name`, it is the word before the last that tells.
        let telling = if has(&["name"]) { 2 } else { 1 };
        words.iter().rev().take(telling).any(|word| names.contains(&word.as_str()))
    };
    let by_name = BY_NAME.iter().filter(named).flat_map(|(_, values)| texts(values));
    // A name may well be that of a file, which the tool completes.
    let stems = env.files.iter().take(2).flat_map(|file| [file.file_stem(), file.file_name()]).flatten();
    let fallbacks =
        texts(&[FILLER, "1"]).into_iter().chain(stems.map(|stem| stem.to_string_lossy().into_owned()));
    let rest = by_name.chain(quoted_in(&argument.description)).chain(fallbacks);
    let rest = rest.chain(if role == Role::Text { documents(&[]) } else { Vec::new() });
    let values = by_role.into_iter().map(Value::from).chain(own).chain(rest.map(Value::from));
    let mut seen = HashSet::new();
    values.chain(argument.choices.iter().cloned()).filter(|value| seen.insert(value.to_string())).collect()
}

/// The first two paths of `likely`, each in its two spellings, then one of `other`, and then the rest.
fn interleave(likely: Vec<String>, other: Vec<String>) -> Vec<String> {
    let (first, rest) = likely.split_at(likely.len().min(4));
    [first, &other[..other.len().min(1)], rest].concat()
}

/// The extension that a description or an error names or implies.
pub(crate) fn extension_in(text: &str) -> Option<String> {
    if let Some(named) = pattern!(r#"(?:^|[\s('"`*])\.([a-z][a-z0-9]{0,5})\b"#).captures(text)
        && !["git", "env"].contains(&&named[1])
    {
        return Some(named[1].to_owned());
    }
    let first_mention = |words: &[&str]| words.iter().filter_map(|word| text.find(word)).min();
    let implied =
        EXTENSIONS.iter().filter_map(|(extension, words)| Some((first_mention(words)?, *extension)));
    implied.min().map(|(_, extension)| extension.to_owned())
}

/// The examples that a description or an error gives: quoted words, and lists after a colon.
pub(crate) fn quoted_in(text: &str) -> Vec<String> {
    let quoted = pattern!(r#"(?:^|\W)['"`]([^'"`\n]{1,60})['"`]"#)
        .captures_iter(text)
        .map(|found| found[1].to_owned());
    let lists = pattern!(
        r"(?i)(?:one of|e\.g\.|for example|such as|like|must be(?: one of)?",
        r"|(?:valid|allowed|available|supported|expected)[[:word:] ]{0,20}:)[:,]?\s*([^\n;)]{1,200})"
    );
    let listed = lists.captures_iter(text).flat_map(|found| {
        let items =
            pattern!(r",\s*(?:or |and )?| or | ?\| ?").split(found.get(1).map_or("", |list| list.as_str()));
        let items =
            items.map(|item| item.trim_matches(|it: char| it.is_whitespace() || "'\"`[].".contains(it)));
        items.filter(|item| !item.is_empty() && !item.contains(' ')).map(str::to_owned).collect::<Vec<_>>()
    });
    let is_whole = |example: &String| {
        example.matches(['(', '[', '{']).count() == example.matches([')', ']', '}']).count()
    };
    listed.chain(quoted).filter(is_whole).take(MAX_EXAMPLES).map(|example| defang(&example)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn examples_are_read_from_prose() {
        assert_eq!(quoted_in("mode must be one of: fast, slow or 'off'.")[..3], ["fast", "slow", "off"]);
        assert_eq!(quoted_in("The user's zone (e.g., 'Europe/London')")[0], "Europe/London");
    }

    #[test]
    fn extensions_are_named_or_implied() {
        assert_eq!(extension_in("only .md files are allowed").as_deref(), Some("md"));
        assert_eq!(extension_in("create an excel workbook from csv").as_deref(), Some("xlsx"));
        assert_eq!(extension_in("could not read a.txt"), None);
    }
}
