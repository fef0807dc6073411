//! Makes decoy values, and decides which values need one.

use std::collections::BTreeMap;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use regex::Captures;
use sha2::{Digest, Sha256};
use toolcanary_launch::paths::is_listed;
use toolcanary_text::secrets::{self, Confidence, Naming, Syntax, naming};
use toolcanary_text::{pattern, split_name};

const LOWER: &str = "abcdefghijklmnopqrstuvwxyz";
const UPPER: &str = "ABCDEFGHIJKLMNOPQRSTUVWXYZ";
const DIGITS: &str = "0123456789";
const SYMBOLS: &str = "!^*~";
const MAX_NAME_BYTES: usize = 256;
const PLAIN_WORDS: &str = "true false yes no on off none null auto trace debug info warn warning error \
    critical fatal silent verbose development dev production prod test testing staging local stdio http \
    https sse streamable-http json text utf-8 utf8 utc localhost 127.0.0.1 0.0.0.0 ::1 service_account \
    authorized_user";

/// The start of a token that only says whose it is.
const PUBLIC_PREFIX: &str = concat!(
    r"^(?:(?i:authorization): *)?(?:(?i:bearer|basic|token) +)?(?:sk-(?:ant-(?:api\d\d-)?|proj-)?",
    r"|[sprw]k_(?:live|test)_|gh[pousr]_|github_pat_|glpat-|xox[abprs]-|xapp-|AKIA|ASIA|AIza|npm_|pypi-",
    r"|hf_|ntn_|figd_|tvly-|whsec_|SG\.|eyJ)?"
);
/// What gives a value its structure: key armour, escapes and references to other variables.
const STRUCTURE: &str = concat!(
    r#"-----(?:BEGIN|END) [A-Z0-9 ]+-----|\\u[0-9a-fA-F]{4}|\\[nrtbf"\\]"#,
    r#"|%[0-9A-F]{2}|\$\{(?:env:|input:)?[A-Za-z_][\w-]*\}"#
);
const URL: &str = r"^([a-z][a-z0-9+.:-]{0,24}://)(?:(\S*)@)?(\[[^\]]*\]|[^/:?#\s]*)(:\d{1,5}\b)?(\S*)$";
const HOST_OR_EMAIL: &str = r"^([\w.+-]+@)?((?:[a-z0-9-]+\.)+[a-z]{2,}|\d{1,3}(?:\.\d{1,3}){3})(:\d{1,5})?$";
/// A small amount, a region, a local address or a variable's name.
const PLAIN_SHAPE: &str = concat!(
    r"^(?:-?\d{1,5}(?:\.\d{1,3})?(?:ms|s|m|h|d|[kKmMgG][bB]?)?",
    r"|[a-z]{2}-(?:north|south|east|west|central){1,2}-\d",
    r"|(?:https?://)?(?:localhost|127\.0\.0\.1)(?::\d{1,5})?(?:/[a-z]{0,8}\d?){0,2}|\$[A-Z_]+)$"
);
const PRIVATE_KEY: &str = concat!(
    r"-----BEGIN [A-Z0-9 ]*PRIVATE KEY[A-Z ]*-----",
    r"[[:word:][:space:][:^ascii:]+/=\\:,.-]{40,}?-----END [A-Z0-9 ]+-----"
);
const WITH_EXPONENT: &str = r"^(-?[0-9.]+)([eE][+-]?)([0-9]+)$";
const TOKEN: &str = r"[^\s\x22'`]{8,}";

pub(super) fn looks_secret(name: &str) -> bool {
    naming(name) != Naming::Ordinary
}

/// A name, or a stand-in for one so long that copying it for each of its values would be slow.
/// The stand-in counts as a secret's name, since such a name may hide anything.
pub(super) fn bounded(name: &str) -> &str {
    if name.len() > MAX_NAME_BYTES { "a long-named secret" } else { name }
}

/// An endless run of bytes that depends on a path and a name alone.
struct Stream {
    seed: Sha256,
    unread: Vec<u8>,
}

impl Stream {
    fn new(path: &Path, name: &str) -> Self {
        let seed =
            Sha256::new().chain_update(path.as_os_str().as_bytes()).chain_update([0]).chain_update(name);
        Self { seed, unread: Vec::new() }
    }

    fn byte(&mut self) -> u8 {
        if self.unread.is_empty() {
            self.seed.update([1]);
            self.unread = self.seed.clone().finalize().to_vec();
        }
        self.unread.pop().unwrap_or_default()
    }

    fn pick(&mut self, alphabet: &str) -> char {
        char::from(alphabet.as_bytes()[usize::from(self.byte()) % alphabet.len()])
    }

    fn word(&mut self, alphabet: &str, length: usize) -> String {
        (0..length).map(|_| self.pick(alphabet)).collect()
    }

    fn characters(&mut self, text: &str) -> String {
        // A number may stand bare in its file, so it has to stay one.
        if let Some(number) = pattern!(WITH_EXPONENT).captures(text) {
            return self.characters(&number[1]) + &number[2] + &"0".repeat(number[3].len());
        }
        let is_hex = text.len() >= 16 && text.chars().all(|c| c.is_ascii_hexdigit() || c == '-');
        let letters = if is_hex { 6 } else { 26 };
        let swap = |c: char| match c {
            '0'..='9' => self.pick(&DIGITS[1..]),
            'A'..='Z' => self.pick(&UPPER[..letters]),
            _ if SYMBOLS.contains(c) => self.pick(SYMBOLS),
            _ if c.is_ascii_lowercase() || !(c.is_ascii() || c.is_whitespace()) => {
                self.pick(&LOWER[..letters])
            }
            _ => c,
        };
        text.chars().map(swap).collect()
    }

    fn scramble(&mut self, text: &str) -> String {
        let mut done = pattern!(PUBLIC_PREFIX).find(text).map_or(0, |prefix| prefix.end());
        let mut decoy = text[..done].to_owned();
        while let Some(kept) = pattern!(STRUCTURE).find_at(text, done) {
            decoy += &self.characters(&text[done..kept.start()]);
            decoy += match kept.as_str() {
                escape if escape.starts_with("\\u") => "\\u0078",
                escape if escape.starts_with('%') => "%2D",
                other => other,
            };
            done = kept.end();
        }
        decoy + &self.characters(&text[done..])
    }

    fn host(&mut self, host: &str) -> String {
        if host.is_empty()
            || host.starts_with("${") && host.ends_with('}')
            || is_listed(host, "localhost 127.0.0.1 [::1]")
        {
            return host.to_owned();
        }
        self.word(LOWER, host.len().saturating_sub(".test".len()).clamp(1, 63)) + ".test"
    }

    fn like(&mut self, value: &str) -> String {
        let part = |parts: &Captures, index| parts.get(index).map_or("", |part| part.as_str()).to_owned();
        if let Some(url) = pattern!(URL).captures(value) {
            let user = url.get(2).map(|user| self.scramble(user.as_str()) + "@").unwrap_or_default();
            format!("{}{user}{}{}{}", &url[1], self.host(&url[3]), part(&url, 4), self.scramble(&url[5]))
        } else if let Some(address) = pattern!(HOST_OR_EMAIL).captures(value) {
            self.characters(&part(&address, 1)) + &self.host(&address[2]) + &part(&address, 3)
        } else {
            self.scramble(value)
        }
    }
}

/// Makes the decoys of one file, and notes what they stand for.
pub(super) struct Disguiser<'a> {
    path: &'a Path,
    names: Vec<String>,
}

impl<'a> Disguiser<'a> {
    pub fn new(path: &'a Path) -> Self {
        Self { path, names: Vec::new() }
    }

    pub fn into_names(mut self) -> Vec<String> {
        let mut seen = std::collections::BTreeSet::new();
        self.names.retain(|name| seen.insert(name.clone()));
        self.names
    }

    pub fn secret(&mut self, name: &str, value: &str) -> String {
        let decoy = Stream::new(self.path, name).like(value);
        if decoy != value {
            self.names.push(name.to_owned());
        }
        decoy
    }

    /// A decoy, unless this is a plain setting that the server may need in order to start.
    pub fn value(&mut self, name: &str, value: &str) -> String {
        let is_path = (value.contains('/') || value.starts_with('.'))
            && self.path.with_file_name("").join(value).exists();
        let is_plain = is_listed(&value.to_lowercase(), PLAIN_WORDS) || pattern!(PLAIN_SHAPE).is_match(value);
        if is_path || (is_plain && !looks_secret(name)) { value.to_owned() } else { self.secret(name, value) }
    }

    /// Free text, in which only the words that could be tokens are replaced.
    pub fn prose(&mut self, text: &str) -> String {
        let replace = |found: &Captures| {
            let word = &found[0];
            let is_wordlike = word.len() < 20 && !word.contains(|c: char| c.is_ascii_digit() || c == '@');
            if is_wordlike { word.to_owned() } else { self.secret("comment", word) }
        };
        pattern!(TOKEN).replace_all(text, replace).into_owned()
    }

    pub fn private_keys(&mut self, text: &str) -> String {
        pattern!(PRIVATE_KEY)
            .replace_all(text, |key: &Captures| self.secret("private key", &key[0]))
            .into_owned()
    }

    /// A settings file of any format, in which only what the detector finds changes.
    pub fn detected(&mut self, text: &str) -> String {
        let mut found = secrets::find(text, Syntax::Settings);
        found.retain(|it| it.confidence == Confidence::High);
        // Values that differ get decoys that differ, since they may be the keys of records.
        let mut numbers = BTreeMap::new();
        secrets::replace(text, &found, |secret| {
            let value = &text[secret.range.clone()];
            let next = numbers.len();
            let number = *numbers.entry(value).or_insert(next);
            self.names.push(secret.name.clone());
            Stream::new(self.path, &number.to_string()).like(value)
        })
    }

    pub fn noise(&mut self, length: usize) -> Vec<u8> {
        self.names.push("key".to_owned());
        let mut stream = Stream::new(self.path, "key");
        (0..length).map(|_| stream.byte()).collect()
    }
}

/// The two words of a name such as `PGHOST`. `REPORT` and `PROFILE` only look like that.
fn unglued(word: &str) -> Vec<String> {
    let starts = "PG DB MYSQL REDIS SMTP API BASE DATA WORK LOG KEY CONFIG".split(' ');
    let ends = "URL HOST PORT DIR PATH FILE USER DATABASE";
    let split = starts
        .filter_map(|start| Some([start, word.strip_prefix(start)?]))
        .find(|[_, end]| is_listed(end, ends));
    split.map_or_else(|| vec![word.to_owned()], |pair| pair.map(String::from).to_vec())
}

/// A plausible value for a variable of which only the name is known.
pub fn decoy_value(name: &str) -> String {
    let mut stream = Stream::new(Path::new(""), name);
    let words: Vec<String> = split_name(&name.replace(char::is_numeric, " "))
        .iter()
        .flat_map(|word| unglued(&word.to_uppercase()))
        .collect();
    let has = |list: &str| words.iter().any(|word| is_listed(word, list));
    let host = format!("{}.test", stream.word(LOWER, 8));
    let token = stream.word(&[LOWER, UPPER, DIGITS].concat(), 36);
    match words.last().map_or("", String::as_str) {
        "URL" | "URLS" | "URI" | "ENDPOINT" | "DSN" | "BASE" | "STRING" | "ORIGIN" | "WEBHOOK" | "ISSUER" => {
            if has("MONGO MONGODB") {
                format!("mongodb://decoy:{token}@{host}/decoy")
            } else if has("REDIS") {
                format!("redis://{host}:6379")
            } else if has("MYSQL") {
                format!("mysql://decoy:{token}@{host}/decoy")
            } else if has("DATABASE DB POSTGRES PG") {
                format!("postgresql://decoy:{token}@{host}/decoy")
            } else {
                format!("https://{host}")
            }
        }
        "HOST" | "HOSTS" | "HOSTNAME" | "DOMAIN" | "DOMAINS" | "SERVER" => host,
        "ADDRESS" | "ADDR" if has("EMAIL MAIL FROM") => format!("decoy@{host}"),
        "ADDRESS" | "ADDR" => format!("{host}:8080"),
        "PORT" => "8080".to_owned(),
        "EMAIL" | "MAIL" => format!("decoy@{host}"),
        "REGION" => "us-east-1".to_owned(),
        "USER" | "USERNAME" | "NAME" | "ORG" | "PROJECT" | "DATABASE" | "DB" | "BUCKET" | "SUBDOMAIN" => {
            "decoy".to_owned()
        }
        "PATH" if has("VAULT REPO PROJECT WORKSPACE ROOT BASE DIR FOLDER") => "/tmp".to_owned(),
        "DIR" | "DIRS" | "DIRECTORY" | "DIRECTORIES" | "FOLDER" | "ROOT" | "HOME" | "PATHS" => {
            "/tmp".to_owned()
        }
        "PATH" | "FILE" => format!("/tmp/{}", stream.word(LOWER, 8)),
        "TIMEOUT" | "LIMIT" | "TTL" => "30".to_owned(),
        "ENABLED" | "DISABLED" | "DEBUG" => "false".to_owned(),
        "TRANSPORT" => "stdio".to_owned(),
        "JSON" => "{}".to_owned(),
        "LEVEL" => "info".to_owned(),
        "ID" if has("ACCESS") => format!("AKIA{}", stream.word(UPPER, 16)),
        "ID" => stream.word(&DIGITS[1..], 12),
        _ if has("GITHUB GH") => format!("ghp_{token}"),
        _ if has("SLACK") => format!("xoxb-{token}"),
        _ if has("OPENAI ANTHROPIC") => format!("sk-{token}"),
        _ => token,
    }
}
