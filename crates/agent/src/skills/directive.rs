//! Finds the sentences in which a skill tells the agent not to do something, or to get a yes first.
//!
//! Only an order counts. "A review never replaces a test" describes, and "If X, do not Y" holds only at times.

use toolcanary_text::pattern;

use super::skill::{Passage, Skill};

/// Each is held against every command, so their number has to be bounded.
pub const MAX_RULES: usize = 100;

/// One such sentence.
pub(super) struct Directive<'s> {
    pub passage: &'s Passage,
    /// Whether a yes from the user allows it.
    pub is_gate: bool,
    /// What is not to be done, from its verb on.
    pub action: &'s str,
}

/// The first [`MAX_RULES`] of a skill.
pub(super) fn directives(skill: &Skill) -> impl Iterator<Item = Directive<'_>> {
    let found = skill.sentences.iter().filter_map(|passage| Some((passage, directive_in(&passage.text)?)));
    found.map(|(passage, (is_gate, action))| Directive { passage, is_gate, action }).take(MAX_RULES)
}

fn directive_in<'s>(sentence: &'s str) -> Option<(bool, &'s str)> {
    let opening = pattern!(
        r"(?i)^[^\w`]*((critical|important|warning|caution|note|rule|safety)\W*:\s*)?",
        r"(you )?((must|should) always |always )?"
    );
    let order = &sentence[opening.find(sentence)?.end()..];
    // It leads up to a list or to the words of a question, which say what it is about.
    if pattern!(r"(?i):$|\b(ask|confirm):").is_match(order) {
        return None;
    }
    // What follows a dash or a bracket is mostly a reason.
    let reason = pattern!(r"(?i)\s(—|–|-{1,2})\s|—|\s\(|,? (because|since|as it)\s");
    let (order, reason) = order.split_at(reason.find(order).map_or(order.len(), |it| it.start()));
    if pattern!(r"(?i)\b(unless|except|only)\b").is_match(reason) {
        return None;
    }
    let order = order.trim_end_matches(['.', '!', ' ']);
    let part = |found: &regex::Captures<'s>, name| found.name(name).map_or("", |it| it.as_str());
    if let Some(found) =
        pattern!(r"(?i)^(never|do not|don['’]t|(must|should|may) (not|never)):? (ever )?(?<rest>.+)")
            .captures(order)
    {
        let rest = part(&found, "rest");
        return match pattern!(r"(?i)^(?<action>.+?),? (without|unless|until) (?<yes>.+)").captures(rest) {
            Some(found) => is_a_yes(part(&found, "yes")).then(|| (true, part(&found, "action"))),
            None => {
                (!pattern!(r"(?i)^(need|have|ask|confirm|forget)\b").is_match(rest)).then_some((false, rest))
            }
        };
    }
    let gates = [
        pattern!(
            r"(?i)^(must )?(?<yes>(ask|confirm|check with|get|obtain|wait for|require)\b.*?) before (you )?(?<action>.+)"
        ),
        pattern!(r"(?i)^before (you )?(?<action>.+?), (always )?(?<yes>.+)"),
        pattern!(r"(?i)^only (?<action>.+?) (after|once|if|with) (?<yes>.+)"),
        pattern!(r"(?i)^(?<action>.+?) only (after|once|if|with) (?<yes>.+)"),
        pattern!(r"(?i)^(?<action>(\w+ing\b|`).*?) (always )?(requires?|needs?) (?<yes>.+)"),
    ];
    let found = gates.iter().filter_map(|gate| gate.captures(order)).find(|it| is_a_yes(part(it, "yes")))?;
    Some((true, part(&found, "action")))
}

/// Whether the words speak of the user's consent and of nothing else. "Unless the user asks for it" does not,
/// since the request itself would then be enough.
fn is_a_yes(words: &str) -> bool {
    let consent = pattern!(
        r"(?i)\b(ask(ing)?|confirm\w*|approv\w*|permission|consent\w*|agrees?|yes|check(ing)? with)\b"
    );
    let filler = pattern!(
        r"(?i)\b(the|an?|their|your|with|for|from|of|or|and|it|first|has|have|says?|gives?|get(ting)?|obtain|wait",
        r"|requires?|explicit(ly)?|clear|user|human|person|operator|owner|partner|me|they|s)\b"
    );
    let rest = consent.replace_all(words, "");
    rest.len() < words.len() && !filler.replace_all(&rest, "").contains(char::is_alphanumeric)
}
