//! Settings files that must keep working, such as `.npmrc` and `.git/config`: only credentials change.

use regex::Captures;
use toolcanary_text::pattern;

use super::decoy::{Disguiser, bounded, looks_secret};

const URL_USER: &str = r#"([a-z][a-z0-9+]*://)([^\s/"']+)@"#;
const NAME: &str = r#"([A-Za-z_][\w.-]*)["']?[ \t]*[=:][ \t]*"#;
const QUOTED: &str = r#"^(?:"((?:[^"\\]|\\.)*)"|'([^']*)')"#;
const FLAG_VALUE: &str = r#"("(?:--|//[^"]*:)([\w-]+)",?[ \t]*")([^"]+)"#;
const NETRC_FIELD: &str = r#"\b(login|password|account)(\s+)("[^"]*"|\S+)"#;

pub(super) fn disguise_url_users(text: &str, disguiser: &mut Disguiser) -> String {
    let replace = |url: &Captures| match &url[2] {
        "git" => url[0].to_owned(),
        user => {
            let parts: Vec<_> =
                user.split(':').map(|part| disguiser.secret("URL credentials", part)).collect();
            format!("{}{}@", &url[1], parts.join(":"))
        }
    };
    pattern!(URL_USER).replace_all(text, replace).into_owned()
}

pub(super) fn disguise(text: &str, disguiser: &mut Disguiser) -> String {
    let text = disguiser.private_keys(text);
    let text = disguise_url_users(&text, disguiser);
    let text = pattern!(FLAG_VALUE).replace_all(&text, |flag: &Captures| {
        if looks_secret(&flag[2]) {
            flag[1].to_owned() + &disguiser.secret(&flag[2], &flag[3])
        } else {
            flag[0].into()
        }
    });
    let mut result = String::new();
    let mut is_environment = false;
    let mut continued: Option<String> = None;
    for line in text.split_inclusive(['\n', '\r']) {
        let content = line.trim_end();
        if content.starts_with('[') {
            is_environment = content.ends_with(".env]") || content.ends_with("headers]");
        }
        if !content.is_empty() {
            result += &match continued.take() {
                Some(name) => {
                    continued = content.ends_with('\\').then(|| name.clone());
                    disguiser.secret(&name, content)
                }
                None => disguise_line(content, is_environment, &mut continued, disguiser),
            };
        }
        result += &line[content.len()..];
    }
    result
}

/// Sets `continued` to the name of a secret whose value goes on in the next line.
fn disguise_line(
    line: &str,
    is_environment: bool,
    continued: &mut Option<String>,
    disguiser: &mut Disguiser,
) -> String {
    let mut result = String::new();
    let mut rest = line;
    while let Some(found) = pattern!(NAME).captures(rest) {
        let (head, tail) = rest.split_at(found.get_match().end());
        result += head;
        rest = tail;
        let name = &found[1];
        let is_in_url = tail.starts_with("//") || result[..result.len() - found[0].len()].ends_with('/');
        let is_switch = ["true", "false"].contains(&tail);
        if is_in_url || is_switch || !(is_environment || looks_secret(name)) {
            continue;
        }
        let quoted = pattern!(QUOTED)
            .captures(tail)
            .and_then(|found| Some(found.iter().skip(1).flatten().next()?.range()));
        if quoted.is_none() && (tail.ends_with('\\') || ["|", ">", ">-", "|-"].contains(&tail)) {
            *continued = Some(bounded(name).to_owned());
        }
        let value = quoted.unwrap_or(0..tail.len());
        result += &tail[..value.start];
        result += &disguiser.value(name, &tail[value.clone()]);
        rest = &tail[value.end..];
    }
    result + &if line.trim_start().starts_with(['#', ';']) { disguiser.prose(rest) } else { rest.to_owned() }
}

pub(super) fn disguise_netrc(text: &str, disguiser: &mut Disguiser) -> String {
    let replace =
        |field: &Captures| format!("{}{}{}", &field[1], &field[2], disguiser.secret(&field[1], &field[3]));
    pattern!(NETRC_FIELD).replace_all(text, replace).into_owned()
}
