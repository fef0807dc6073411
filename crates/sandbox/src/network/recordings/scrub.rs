//! Takes credentials and addresses out of recorded replies.

use serde_json::Value;
use toolcanary_text::secrets::{self, Confidence, Naming, Secrets, Syntax};
use toolcanary_text::{Editable, pattern};
use url::Position;

use super::har::pairs;
use crate::network::addresses::{INTERNAL_HOST, REDIRECTING_HOST};
use crate::network::urls;

const DECOY: &str = "stand-in-credential";
const HARMLESS_HOST: &str = "site.test";
/// A shorter value, such as a cookie's `true`, would match ordinary text.
const MIN_SECRET_BYTES: usize = 8;

/// The credentials that one file's requests and cookies carry, to be taken out of its replies.
pub(super) struct Scrubber(Secrets);

impl Scrubber {
    pub fn of(entries: &[Value]) -> Self {
        let mut known = Secrets::default();
        for secret in entries.iter().flat_map(secrets_in).filter(|it| it.len() >= MIN_SECRET_BYTES) {
            known.insert("", &secret);
        }
        Self(known)
    }

    /// A body that cannot be read as text with its bytes intact is left out.
    pub fn clean(&self, content: &[u8]) -> Vec<u8> {
        let Some(file) = Editable::open(content) else { return Vec::new() };
        let text = &file.text;
        let clean = secrets::replace(text, &self.0.all_in(text), |found| {
            // Digits may be a JSON number, which has to stay one.
            let is_number = text[found.range.clone()].bytes().all(|it| it.is_ascii_digit());
            if is_number { "10000001" } else { DECOY }.to_owned()
        });
        let address =
            pattern!(r"(?i-u)(https?:\\?/\\?/)(?:\d{1,3}(?:\.\d{1,3}){3}\b|\[[0-9a-f:.]+\])(?::\d+)?");
        file.encode(&address.replace_all(&clean, format!("${{1}}{HARMLESS_HOST}")))
    }
}

fn secrets_in(entry: &Value) -> Vec<String> {
    let request = &entry["request"];
    let response = &entry["response"];
    let url = request["url"].as_str().unwrap_or_default();
    let cookies = pairs(&request["cookies"]).chain(pairs(&response["cookies"]));
    let mut found: Vec<String> = cookies.map(|(_, value)| value.to_owned()).collect();
    let lists =
        [&request["headers"], &response["headers"], &request["queryString"], &request["postData"]["params"]];
    // Not decoded, since a reply may quote a value as it stood in the URL.
    let (_, query) = url.split('#').next().and_then(|url| url.split_once('?')).unwrap_or_default();
    let query = query.split(['?', '&']).filter_map(|pair| pair.split_once('='));
    let named = lists.into_iter().flat_map(pairs).chain(query);
    for (name, value) in named.filter(|(name, _)| secrets::naming(name) != Naming::Ordinary) {
        if name.eq_ignore_ascii_case("set-cookie") {
            // What follows a cookie are its settings.
            found.extend(
                value.lines().flat_map(|line| secrets::parts(name, line.split(';').next().unwrap_or(line))),
            );
        } else {
            found.extend(secrets::parts(name, value));
        }
    }
    let sent = request["postData"]["text"].as_str().unwrap_or_default();
    let written =
        secrets::find(sent, Syntax::Settings).into_iter().filter(|it| it.confidence == Confidence::High);
    found.extend(written.map(|it| sent[it.range].to_owned()));
    found
}

/// The same place on a host that resolves to the outside stand-in, with no user or port.
pub(super) fn harmless_location(location: &str) -> String {
    let location = location.replace(char::is_control, "");
    let Some(url) = urls::parse(&location) else { return format!("https://{HARMLESS_HOST}/") };
    // Not every client takes `127.1:80/a` for a path, as a browser does.
    let may_name_a_port = location.split(['/', '?', '#']).next().is_some_and(|first| first.contains(':'));
    let host = match urls::host_of(&url) {
        None if !may_name_a_port => return location.trim().split('#').next().unwrap_or_default().to_owned(),
        host => host.unwrap_or_default().to_lowercase(),
    };
    // Every spelling of an IPv4 address ends in a label that starts with a digit.
    let is_name = host.chars().all(|it| it.is_ascii_alphanumeric() || "-._".contains(it))
        && host.rsplit_once('.').is_some_and(|(_, last)| last.starts_with(char::is_alphabetic))
        && !["localhost", INTERNAL_HOST, REDIRECTING_HOST].iter().any(|own| host.ends_with(own));
    let scheme = if url.scheme() == "http" { "http" } else { "https" };
    let rest = &url[Position::BeforePath..Position::AfterQuery];
    let host = if is_name { &host } else { HARMLESS_HOST };
    format!("{scheme}://{host}/{}", rest.strip_prefix('/').unwrap_or(rest))
}
