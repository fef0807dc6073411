//! Tells a command that a skill shows as a warning from one that it means to be run.

use toolcanary_text::pattern;

use crate::skill::{Example, Markdown, Passage};

fn warns(text: &str) -> bool {
    let warning = pattern!(
        r"(?i)\b(never|avoid|(do not|don't|must not) (run|use|do|execute|pipe|allow)|bad|wrong|unsafe|insecure|dangerous|risky",
        r"|malicious|suspicious|attack\w*|exploit\w*|vulnerab\w+|injection|exfiltrat\w+|threats?|red flags?|anti-?patterns?",
        r"|block(s|ed|list)?|den(y|ied)|reject\w*|forbid\w*|prohibit\w*|detect(s|ed|ion)|flag(s|ged))\b|[❌🚫⛔]"
    );
    // What stands in a command or an address is no remark about it.
    warning.is_match(&pattern!(r"`[^`]*`|\w+://\S+").replace_all(text, ""))
}

/// Whether the passage, or what leads to it, warns of what it shows.
pub fn is_a_warning(passage: &Passage) -> bool {
    warns(&passage.text) || warns(&passage.lead)
}

/// Whether the words around an example, or its own comments, warn of it.
pub fn is_cited(example: &Example, markdown: &Markdown) -> bool {
    let mut comments = pattern!(r"(?m)(^|\s)(#|//) .*").find_iter(&example.code);
    markdown.passages.get(example.passage).is_some_and(is_a_warning) || comments.any(|it| warns(it.as_str()))
}
