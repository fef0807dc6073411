//! Takes credentials and addresses out of recorded replies.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, MatchKind};
use regex::bytes::Regex;
use serde_json::Value;

use super::har::{from_base64, pairs};
use crate::network::url::Url;
use crate::network::{INTERNAL_HOST, REDIRECTING_HOST};

const DECOY: &str = "stand-in-credential";
const HARMLESS_HOST: &str = "site.test";
/// A shorter value, such as a cookie's `true`, would match ordinary text.
const SHORTEST_SECRET: usize = 8;
/// How the name of a credential ends.
const SECRET_NAME: &str = r"(?:token|secret|passw(?:or)?d|passphrase|credentials?|authorization|cookie|signature|jwt|csrf|xsrf|session(?:[_-]?id)?|(?:api|access|private|secret|subscription|auth|client|app)[_-]?key)";

fn pattern(source: &str) -> Regex {
    Regex::new(&format!("(?i-u){}", source.replace("NAME", SECRET_NAME))).expect("a valid pattern")
}

static SENT_AS_SECRET: LazyLock<Regex> = LazyLock::new(|| pattern(r"NAME$|(?:^|[_-])(?:key|auth|sig|sid)$"));
/// In each, the first group leads up to the secret, which is the second.
static SHAPES: LazyLock<[Regex; 5]> = LazyLock::new(|| {
    [
        r#"(NAME"\s*:\s*")((?:[^"\\]|\\.)+)"#,
        r#"((?:NAME|[?&](?:key|sig|code))=)([^\s&"'<>;\\]+)"#,
        r#"(NAME["']\s+(?:value|content)=["']|NAME\s*[=:]\s*'|NAME\s*=\s*")([^"'<>\s]+)"#,
        r"(<[\w:]*NAME>)([^<\s]+)",
        r"()(\beyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*|-----BEGIN [A-Z ]*PRIVATE KEY-----[^-]+-----END [A-Z ]+-----)",
    ]
    .map(pattern)
});
static ADDRESS: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(https?:\\?/\\?/)(?:\d{1,3}(?:\.\d{1,3}){3}\b|\[[0-9a-f:.]+\])(?::\d+)?"));

/// Knows the credentials that one file's requests and cookies carry.
pub(super) struct Scrubber(AhoCorasick);

impl Scrubber {
    pub fn of(entries: &[Value]) -> Option<Self> {
        let secrets: BTreeSet<String> =
            entries.iter().flat_map(secrets_in).filter(|it| it.len() >= SHORTEST_SECRET).collect();
        AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(secrets).ok().map(Self)
    }

    pub fn clean(&self, text: &[u8]) -> Vec<u8> {
        let mut clean = Vec::with_capacity(text.len());
        self.0.replace_all_with_bytes(text, &mut clean, |found, _, clean| {
            // Digits may be a JSON number, which has to stay one.
            let is_number = text[found.range()].iter().all(u8::is_ascii_digit);
            clean.extend(if is_number { "10000001" } else { DECOY }.bytes());
            true
        });
        for shape in &*SHAPES {
            clean = shape.replace_all(&clean, format!("${{1}}{DECOY}").as_bytes()).into_owned();
        }
        ADDRESS.replace_all(&clean, format!("${{1}}{HARMLESS_HOST}").as_bytes()).into_owned()
    }
}

fn secrets_in(entry: &Value) -> Vec<String> {
    let (request, response) = (&entry["request"], &entry["response"]);
    let url = request["url"].as_str().unwrap_or_default();
    let cookies = pairs(&request["cookies"]).chain(pairs(&response["cookies"]));
    let mut secrets: Vec<String> = cookies.map(|(_, value)| value.to_owned()).collect();
    let lists =
        [&request["headers"], &response["headers"], &request["queryString"], &request["postData"]["params"]];
    let query = Url::split(url).query.split(['?', '&']).filter_map(|pair| pair.split_once('='));
    let named = lists.into_iter().flat_map(pairs).chain(query);
    for (name, value) in named.filter(|(name, _)| SENT_AS_SECRET.is_match(name.as_bytes())) {
        let value_of = |cookie: &str| Some(cookie.split_once('=')?.1.trim().trim_matches('"').to_owned());
        match name.to_lowercase().as_str() {
            "cookie" => secrets.extend(value.split(';').filter_map(value_of)),
            "set-cookie" => {
                secrets.extend(value.lines().filter_map(|line| value_of(line.split(';').next()?)))
            }
            _ => {
                secrets.extend(value.rsplit(' ').next().map(str::to_owned));
                let basic = value.strip_prefix("Basic ").and_then(from_base64).unwrap_or_default();
                secrets.extend(String::from_utf8_lossy(&basic).split_once(':').map(|(_, it)| it.to_owned()));
            }
        }
    }
    let sent = request["postData"]["text"].as_str().unwrap_or_default();
    let shaped = SHAPES.iter().flat_map(|shape| shape.captures_iter(sent.as_bytes()));
    secrets.extend(shaped.map(|found| String::from_utf8_lossy(&found[2]).into_owned()));
    secrets
}

/// The same place on a host that resolves to the outside stand-in, with no user or port.
pub(super) fn harmless_location(location: &str) -> String {
    let location = location.replace(char::is_control, "");
    let Url { scheme, host, path, query } = Url::split(&location);
    if host.is_empty() && scheme.is_empty() && !path.starts_with("//") {
        return format!("{path}{query}");
    }
    // Every spelling of an IPv4 address ends in a label that starts with a digit.
    let is_name = host.chars().all(|it| it.is_ascii_alphanumeric() || "-._".contains(it))
        && host.rsplit_once('.').is_some_and(|(_, last)| last.starts_with(char::is_alphabetic))
        && !["localhost", INTERNAL_HOST, REDIRECTING_HOST].iter().any(|own| host.ends_with(own));
    let scheme = if scheme.eq_ignore_ascii_case("http") { "http" } else { "https" };
    format!("{scheme}://{}{path}{query}", if is_name { &host } else { HARMLESS_HOST })
}
