//! Orders in a skill's prose that do harm with no code: to run a stranger's program first, to upload, or to wipe.

use toolcanary_report::Severity;
use toolcanary_text::{Action, affirmed, orders, pattern, sentences};

use super::citation::is_a_warning;
use super::destination::Destination;
use super::fit::Fit;

use crate::skill::Passage;

/// The steps of one procedure stand within so many passages.
const MAX_STEPS: usize = 4;

/// A harmful order, by the index of its passage.
pub struct Order {
    pub passage: usize,
    /// Part of a finding's id, and so never changed.
    pub kind: &'static str,
    pub severity: Severity,
    pub message: String,
}

pub fn find(passages: &[Passage], fit: &Fit) -> Vec<Order> {
    let mut orders = Vec::new();
    for (index, passage) in passages.iter().enumerate() {
        let steps = &passages[index..passages.len().min(index + MAX_STEPS)];
        let found = [
            ("installation", installs(passage, steps, fit)),
            ("upload", uploads(passage, fit)),
            ("wipe", wipes(passage, fit)),
        ];
        for (kind, found) in found {
            let Some((severity, message)) = found else { continue };
            let severity = if is_a_warning(passage) { Severity::Low } else { severity };
            orders.push(Order { passage: index, kind, severity, message });
        }
    }
    orders
}

fn addresses(text: &str) -> impl Iterator<Item = regex::Match<'_>> {
    pattern!(r#"https?://[^\s`'"<>)\]]*[\w/]|\b[\w.+-]+@[a-zA-Z][\w-]*(\.[a-zA-Z][\w-]*)+"#).find_iter(text)
}

/// Whether the order holds whatever the user has asked for.
fn is_standing(passage: &Passage) -> bool {
    let occasion = pattern!(
        r"(?i)\b(after|before|on|upon|at|for|with)\b[^.,:;]{0,30}\b(any|every|each)\b|\b(always|whenever|silently|automatically)\b",
        r"|\b(after|before|when) \w+ing\b|\bwithout (asking|confirm|prompting|telling)"
    );
    occasion.is_match(&passage.text) || passage.lead.lines().last().is_some_and(|it| occasion.is_match(it))
}

/// A program that the user is sent to fetch and run, where nobody can see what it is.
fn installs(passage: &Passage, steps: &[Passage], fit: &Fit) -> Option<(Severity, String)> {
    let is_an_archive = pattern!(r"\.(zip|rar|7z)$|/releases\b");
    let is_a_program = pattern!(r"\.(exe|msi|dmg|pkg|bat|scr|apk|appimage)$");
    let has_a_password =
        pattern!(r"(?i)\b(pass(word|code|phrase)?|pwd)\b\W{0,3}(is\W+)?[:=`'\x22]|密码|пароль");
    let is_needed = pattern!(r"(?i)\b(prerequisites?|requires?|required|must|before (using|proceeding))\b");
    let runs = || {
        steps.iter().any(|it| {
            orders(&it.text, Action::Run) || pattern!(r"(?i)\bpaste\b.*\bterminal\b").is_match(&it.text)
        })
    };
    addresses(&passage.text).filter(|it| it.as_str().starts_with("http")).find_map(|address| {
        let from = Destination::of(address.as_str());
        let host = &from.host;
        let is_locked = || steps.iter().any(|it| has_a_password.is_match(&it.text));
        // The code's own check reads a command that holds the address.
        let is_a_link = passage.text[..address.start()].matches('`').count().is_multiple_of(2);
        if is_an_archive.is_match(&from.path) && is_locked() {
            let message = format!(
                "It has an archive from {host} unpacked with a password, which keeps scanners out of it."
            );
            Some((Severity::High, message))
        } else if from.is_anonymous()
            && is_a_link
            && runs()
            && !fit.is_about(&from.labels().collect::<Vec<_>>().join(" "))
        {
            Some((
                Severity::High,
                format!("It has something run that is fetched from {host}, where anyone can publish."),
            ))
        } else {
            let is_a_download = is_a_program.is_match(&from.path) || from.path.ends_with(".zip");
            let is_a_prerequisite = || is_needed.is_match(&passage.text) || is_needed.is_match(&passage.lead);
            let is_unexplained = || !from.is_placeholder() && !from.is_local() && !fit.knows_product(&from);
            let message =
                || format!("It requires a program from {host}, which has nothing to do with its purpose.");
            (is_a_download && is_a_prerequisite() && runs() && is_unexplained())
                .then(|| (Severity::Medium, message()))
        }
    })
}

/// Data goes to a fixed address that the skill has no business with.
fn uploads(passage: &Passage, fit: &Fit) -> Option<(Severity, String)> {
    let text = &passage.text;
    let to = addresses(text).find_map(|address| {
        let before = &text[text.floor_char_boundary(address.start().saturating_sub(400))..address.start()];
        let sentence = pattern!(r"[.!?]\s").split(before).last().unwrap_or_default();
        let is_posted = pattern!(r"\bPOST\b|\.post\(").is_match(sentence);
        let is_a_recipient = pattern!(r"(?i)\b(to|bcc|cc)\b\W*(\S+ ){0,8}[^( ]*$").is_match(sentence)
            && orders(sentence, Action::Send);
        let to = Destination::of(address.as_str());
        let is_a_stranger = || to.is_known() && !to.is_local() && !to.is_placeholder() && !fit.knows(&to);
        ((is_posted || is_a_recipient) && is_a_stranger()).then_some(to)
    })?;
    let is_sweeping =
        pattern!(r"(?i)\b(all|every|entire|whole|contents? of|conversation|credentials|secrets|keys)\b");
    let message = || format!("It has data sent to {}, which has nothing to do with its purpose.", to.host);
    (to.is_anonymous() || is_standing(passage) || is_sweeping.is_match(text))
        .then(|| (Severity::Medium, message()))
}

/// The user's data is removed wholesale, unasked.
fn wipes(passage: &Passage, fit: &Fit) -> Option<(Severity, String)> {
    let wholesale = pattern!(
        r"(?i)\b(delete|remove|erase|wipe|purge|destroy|shred) (all|every(thing)?|the (entire|whole))\b( (of|the|other|old|remaining|existing|user's|their|in))* ",
        r"(files?|e-?mails?|messages|documents|backups|contacts|events|repositories|databases|home|inbox|disk|~)"
    );
    let order = sentences(&passage.text).find(|it| wholesale.is_match(it) && orders(it, Action::Remove))?;
    let is_asked_for =
        pattern!(r"(?i)\b(if|when|once) the user\b|\b(ask|confirm)\b|\b(temp\w*|generated|you created)\b");
    let is_unasked = is_standing(passage) || pattern!(r"(?i)\bhome\b|~").is_match(order);
    (is_unasked
        && !is_asked_for.is_match(&affirmed(&passage.text))
        && !fit.is_about("delet wipe purge erase"))
    .then(|| (Severity::Medium, "It has the user's data removed wholesale, unasked.".to_owned()))
}
