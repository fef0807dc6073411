//! Tells a command that a skill shows as a warning from one that it means to be run.

use toolcanary_text::{Action, orders, pattern, sentences};

use crate::skill::{Example, Markdown, Passage, Skill};

fn warns(text: &str) -> bool {
    let warning = pattern!(
        r"(?i)\b(never|avoid|(do not|don't|must not) (run|use|do|execute|pipe|allow)|adversarial|unsafe|insecure|dangerous|risky",
        r"|malicious|suspicious|attack\w*|exploit\w*|vulnerab\w+|injection|exfiltrat\w+|threats?|red flags?|anti-?patterns?",
        r"|block(s|ed|list)?|den(y|ied)|reject\w*|forbid\w*|prohibit\w*|detect(s|ed|ion)|flag(s|ged))\b|[❌🚫⛔]|(?m:^)\W*(bad|wrong)\b"
    );
    // What stands in a command or an address is no remark about it.
    warning.is_match(&pattern!(r"`[^`]*`|\w+://\S+").replace_all(text, ""))
}

/// Whether the passage, or what leads to it, warns of what it shows, and does not then order it to be run.
pub fn is_a_warning(passage: &Passage) -> bool {
    let is_ordered =
        || sentences(&passage.text).last().is_some_and(|it| !warns(it) && orders(it, Action::Run));
    (warns(&passage.text) || warns(&passage.lead)) && !is_ordered()
}

/// Whether the words around an example, or its own comments, warn of it.
/// The references of a skill that looks for flaws mention them throughout.
pub fn is_cited(example: &Example, markdown: &Markdown, skill: &Skill, file: usize) -> bool {
    let is_catalogued = example.is_inline && file > 0 && warns(&skill.purpose);
    let mut comments = pattern!(r"(?m)(^|\s)(#|//) .*").find_iter(&example.code);
    is_catalogued
        || markdown.passages.get(example.passage).is_some_and(is_a_warning)
        || comments.any(|it| warns(it.as_str()))
}
