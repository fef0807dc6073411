//! JSON files, read token by token so that comments, layout and mistakes survive.

use regex::Captures;
use toolcanary_launch::paths::is_listed;
use toolcanary_text::pattern;

use super::decoy::{Disguiser, bounded, looks_secret};
use super::settings;

const TOKEN: &str = r#""((?:[^"\\\n]|\\.)*)"(\s*:)?|//[^\r\n]*|(?s:/\*.*?\*/)|[{}\[\]]"#;

/// Replaces every string if `is_all_secret`, and otherwise those that an MCP client passes to a server.
pub(super) fn disguise(text: &str, is_all_secret: bool, disguiser: &mut Disguiser) -> String {
    let mut parents: Vec<String> = Vec::new();
    let mut key = String::new();
    let mut previous = String::new();
    let replace = |token: &Captures| {
        let Some(string) = token.get(1).map(|string| string.as_str()) else {
            match &token[0] {
                "{" | "[" => parents.push(key.clone()),
                "}" | "]" => key = parents.pop().unwrap_or_default(),
                comment => return disguiser.prose(comment),
            }
            return token[0].to_owned();
        };
        if token.get(2).is_some() {
            bounded(string).clone_into(&mut key);
            return token[0].to_owned();
        }
        let flag = std::mem::replace(&mut previous, string.to_owned());
        let is_passed_on = parents.last().is_some_and(|parent| is_listed(parent, "env environment headers"));
        let named = string.split_once(['=', ':']).filter(|(name, _)| looks_secret(name));
        let is_address = string.contains("://") && (key == "args" || key.to_lowercase().ends_with("url"));
        let decoy = if is_all_secret || is_passed_on || is_address || looks_secret(&key) {
            disguiser.value(&key, string)
        } else if let Some((name, value)) = named.filter(|_| key == "args" || key == "command") {
            let label = name.rsplit(' ').next().unwrap_or(name);
            format!("{}{}", &string[..=name.len()], disguiser.secret(label, value))
        } else if key == "args" && flag.starts_with('-') && !flag.contains('=') && looks_secret(&flag) {
            disguiser.secret(&flag, string)
        } else {
            settings::disguise_url_users(string, disguiser)
        };
        format!("\"{decoy}\"")
    };
    pattern!(TOKEN).replace_all(text, replace).into_owned()
}
