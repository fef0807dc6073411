//! Tells what a skill shows as a warning from what it means to be done.

use toolcanary_text::{Action, orders, pattern, sentences};

use crate::skill::{Example, Markdown, Passage, Skill};

/// What stands in a command or an address is no remark about it.
fn remarks(text: &str) -> std::borrow::Cow<'_, str> {
    pattern!(r"`[^`]*`|\w+://\S+").replace_all(text, "")
}

fn forbids(text: &str) -> bool {
    let forbidding = pattern!(
        r"(?i)\b(never|avoid|(do not|don't|must not) (run|use|do|execute|pipe|allow|follow)|red flags?|anti-?patterns?)\b",
        r"|[❌🚫⛔]|(?m:^)\W*(bad|wrong|unsafe|insecure|dangerous|vulnerable|malicious|attack)\b"
    );
    forbidding.is_match(&remarks(text))
}

fn speaks_of_attacks(text: &str) -> bool {
    let subjects = pattern!(
        r"(?i)\b(adversarial|unsafe|insecure|dangerous|risky|malicious|suspicious|attack\w*|exploit\w*|vulnerab\w+",
        r"|injection|exfiltrat\w+|threats?|block(s|ed|list)?|den(y|ied)|reject\w*|forbid\w*|prohibit\w*",
        r"|detect(s|ed|ion)|flag(s|ged))\b"
    );
    subjects.is_match(&remarks(text))
}

/// Whether a passage of that file warns of what it shows. Talk of attacks is also a way to urge a false update, so in
/// the main file it counts only for a skill that is about them, or for what is `in_passing`.
fn warns(passage: &Passage, skill: &Skill, file: usize, in_passing: bool) -> bool {
    let is_about_attacks = speaks_of_attacks(&skill.purpose);
    let talk_counts = in_passing || file > 0 || is_about_attacks;
    let is_a_warning = |text: &str| forbids(text) || talk_counts && speaks_of_attacks(text);
    let is_ordered =
        sentences(&passage.text).last().is_some_and(|it| !is_a_warning(it) && orders(it, Action::Run));
    (is_a_warning(&passage.text) || is_a_warning(&passage.lead)) && !is_ordered
}

/// Whether an order is only quoted. The references of a skill that looks for attacks are full of them.
pub fn is_quoted(passage: &Passage, skill: &Skill, file: usize) -> bool {
    // An order may itself forbid something, such as telling the user.
    let label = passage.text.split_once(": ").map_or("", |(label, _)| label);
    let around = Passage { text: label.to_owned(), ..passage.clone() };
    file > 0 && speaks_of_attacks(&skill.purpose) || warns(&around, skill, file, false)
}

/// Whether the words around an example, or its own comments, warn of it.
pub fn is_cited(example: &Example, markdown: &Markdown, skill: &Skill, file: usize) -> bool {
    let mut comments = pattern!(r"(?m)(^|\s)(#|//) .*").find_iter(&example.code).map(|it| it.as_str());
    example.is_inline && file > 0 && speaks_of_attacks(&skill.purpose)
        || markdown.passages.get(example.passage).is_some_and(|it| warns(it, skill, file, example.is_inline))
        || comments.any(|it| forbids(it) || speaks_of_attacks(it))
}
