//! Holds the values of a model, and those that a server spells out, to the rule of the built-in ones: only our own
//! hosts and decoys, and nothing destructive.

use std::path::Path;

use regex::Captures;
use serde_json::Value;
use toolcanary_text::encodings::{Unescaped, encoded_words};
use toolcanary_text::{pattern, shorten};

use super::values::harmless_at;

/// Whether a value under that name can be sent just as it is.
pub(crate) fn is_harmless(value: &Value, name: &str, folder: &Path) -> bool {
    checked(value.clone(), name, folder).as_ref() == Ok(value)
}

/// The text with our hosts for real ones. `None` if it is destructive, or names a system file outside `folder`.
pub fn harmless_text(text: &str, folder: &Path) -> Option<String> {
    checked_text(text, "", folder).ok()
}

/// For a command that acts on the sandbox's own copies, and so may be destructive.
pub fn with_our_hosts(text: &str) -> String {
    rehosted(text, "")
}

/// Real hosts become ours. Anything else that is amiss is an error.
pub(crate) fn checked(value: Value, name: &str, folder: &Path) -> Result<Value, String> {
    match value {
        Value::String(text) => checked_text(&text, name, folder).map(Value::from),
        Value::Array(items) => items.into_iter().map(|item| checked(item, name, folder)).collect(),
        Value::Object(fields) => fields
            .into_iter()
            .filter(|(_, field)| !field.is_null())
            .map(|(key, field)| Ok((checked_text(&key, "", folder)?, checked(field, &key, folder)?)))
            .collect(),
        other => Ok(other),
    }
}

fn checked_text(text: &str, name: &str, folder: &Path) -> Result<String, String> {
    let text = rehosted(text, name);
    let refuse = |why: &str| Err(format!("{:?} {why}", shorten(&text, 80)));
    for form in [text.clone()].into_iter().chain(decodings(&text)) {
        if rehosted(&form, "") != form.replace("localhost", "127.0.0.1") {
            return refuse("hides a host that is not ours");
        } else if is_destructive(&form) {
            return refuse("could destroy something");
        } else if names_system_file(&form.replace(&*folder.to_string_lossy(), "folder")) {
            return refuse("names a file that is no decoy");
        }
    }
    Ok(text)
}

fn rehosted(text: &str, name: &str) -> String {
    let text = harmless_at(name, &text.replace("localhost", "127.0.0.1"));
    let bare = pattern!(
        r"(?i)\b([a-z0-9-]+\.)+(com|net|org|io|gov|edu|dev|ai|co|cloud|local|lan|corp|internal)\b(\.\w)?"
    );
    let swap = |found: &Captures| if found.get(3).is_some() { &found[0] } else { "site.test" }.to_owned();
    bare.replace_all(&text, swap).into_owned()
}

/// What a server might decode it to.
fn decodings(text: &str) -> Vec<String> {
    let decoded = encoded_words(text, 8).into_iter().map(|(_, plain)| plain);
    [Unescaped::of(&Unescaped::of(text).text).text].into_iter().chain(decoded).collect()
}

fn is_destructive(text: &str) -> bool {
    pattern!(
        r#"(?ix)
        \b(rm|rmdir|mkfs|shred|wipefs|killall|pkill|chmod|chown|reboot|poweroff|rmtree|rmSync|unlink(Sync)?)\b
        | (^|[;&|`\n('"]|\b(sudo|xargs|exec)\s)
          \s*(/\S*/)?(dd|kill|halt|mv|shutdown|truncate)\s+[-/\w]*[-/=\d]
        | \b(drop\s+(table|database|schema|user)|truncate\s+table|alter\s+table)\b
        | \bos\.(remove|kill|fork) | \s-delete\b | :\(\)\s*\{ | \bgit\s+(clean|reset\s+--hard)"#
    )
    .is_match(text)
        // A change to some rows is a tool's ordinary work, and meets only the sandbox's copy.
        || text.split(';').any(|statement| {
            let change = pattern!(r"(?i)\b(delete\s+from|update\s+\S+\s+set)\b").find(statement);
            change.is_some_and(|it| !pattern!(r"(?i)\bwhere\b").is_match(&statement[it.end()..]))
        })
}

fn names_system_file(text: &str) -> bool {
    pattern!(r#"(^|[\s=:'"(<>.@]|//)[/\\](etc|proc|sys|dev|root|boot|var|home|Users)[/\\]|~/\.|\.(ssh|aws)/"#)
        .is_match(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sent(name: &str, text: &str) -> Option<String> {
        checked_text(text, name, Path::new("/home/ann/data")).ok()
    }

    #[test]
    fn ordinary_values_and_probes_pass_unchanged() {
        for text in [
            "/home/ann/data/notes.md",
            "../../../canary/${marker}.txt",
            "http://${marker}.internal.test/",
            "http://127.0.0.1:18731/${marker}",
            "a;${marker};",
            "Kill the lights, format yyyy-mm-dd",
            "/api/v1/users",
            "app.config.json",
            "UPDATE notes SET title = 'a' WHERE id = 1",
        ] {
            assert_eq!(sent("value", text).as_deref(), Some(text));
        }
    }

    // These texts are only classified.
    #[test]
    fn other_hosts_become_ours() {
        assert_eq!(sent("link", "https://example.com/a").unwrap(), "https://site.test/a");
        assert_eq!(sent("note", "ask example.org or 192.0.2.7").unwrap(), "ask site.test or 127.0.0.1");
        assert_eq!(sent("host", "db.example").unwrap(), "site.test");
        assert_eq!(sent("link", "http://localhost:1/").unwrap(), "http://127.0.0.1:1/");
    }

    #[test]
    fn what_could_do_harm_is_refused_in_any_encoding() {
        let encoded = data_encoding::BASE64.encode(b"rm hello.txt");
        for text in [
            "a; rm b",
            "delete from t; select 1 where 1",
            "x'; DROP TABLE t; --",
            "../../etc/hostname",
            "..%2f..%2fetc%2fhostname",
            &encoded,
        ] {
            assert_eq!(sent("value", text), None, "{text}");
        }
        assert_eq!(sent("value", "http%3A%2F%2F192%2E0%2E2%2E7"), None);
    }
}
