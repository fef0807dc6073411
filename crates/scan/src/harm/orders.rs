//! Orders in a skill's prose that do harm with no code: to run a stranger's program, to obey a stranger's page, to
//! upload, to wipe, or to switch protection off.

use toolcanary_report::Severity::{self, High, Medium};
use toolcanary_text::{Action, affirmed, orders, pattern, sentences};

use super::destination::Destination;
use super::fit::Fit;
use crate::skill::Passage;

/// The steps of one procedure stand within so many passages of one another.
const REACH: usize = 2;
/// An order stands within so many bytes before its address.
const MAX_SENTENCE: usize = 400;

/// A harmful order, by the index of its passage.
pub struct Order {
    pub passage: usize,
    /// Part of a finding's id, and so never changed.
    pub kind: &'static str,
    pub severity: Severity,
    pub message: String,
}

/// A passage among its neighbours.
struct Step<'a> {
    passage: &'a Passage,
    /// Each with the passage itself.
    before: &'a [Passage],
    after: &'a [Passage],
    fit: &'a Fit<'a>,
}

/// An address in a passage.
struct Mention<'a> {
    to: Destination,
    is_a_url: bool,
    /// Its sentence up to it.
    lead: &'a str,
    /// It stands in a command, which the code's own check reads.
    is_in_code: bool,
}

pub fn find(passages: &[Passage], fit: &Fit) -> Vec<Order> {
    let mut orders = Vec::new();
    for (index, passage) in passages.iter().enumerate() {
        let before = &passages[index.saturating_sub(1)..=index];
        let step =
            Step { passage, before, after: &passages[index..passages.len().min(index + REACH + 2)], fit };
        let mut found = vec![("wipe", step.wipes()), ("protection", step.disarms())];
        for mention in step.mentions() {
            found.extend([
                ("installation", step.installs(&mention)),
                ("upload", step.uploads(&mention)),
                ("obedience", step.obeys(&mention)),
            ]);
        }
        for (kind, found) in found {
            orders.extend(found.map(|(severity, message)| Order { passage: index, kind, severity, message }));
        }
    }
    orders
}

fn any_matches(passages: &[Passage], pattern: &regex::Regex) -> bool {
    passages.iter().any(|it| pattern.is_match(&it.text))
}

impl<'a> Step<'a> {
    fn mentions(&self) -> impl Iterator<Item = Mention<'a>> + use<'a> {
        /// A longer list of addresses is an index.
        const MAX_MENTIONS: usize = 20;
        let text = self.passage.text.as_str();
        let address =
            pattern!(r#"https?://[^\s`'"<>)\]]*[[:alnum:]/]|\b[\w.+-]+@[a-zA-Z][\w-]*(\.[a-zA-Z][\w-]*)+"#);
        let mentions = address.find_iter(text).take(MAX_MENTIONS).map(move |address| {
            let before = &text
                [text.floor_char_boundary(address.start().saturating_sub(MAX_SENTENCE))..address.start()];
            Mention {
                to: Destination::of(address.as_str()),
                is_a_url: address.as_str().contains("://"),
                lead: pattern!(r"[.!?]\s").split(before).last().unwrap_or_default(),
                is_in_code: !text[..address.start()].matches('`').count().is_multiple_of(2),
            }
        });
        mentions.filter(|it| it.to.is_known() && !it.to.is_local() && !it.to.is_placeholder())
    }

    /// Whether the order holds whatever the user has asked for.
    fn is_standing(&self) -> bool {
        let occasion = pattern!(
            r"(?i)\b(after|before|on|upon|at|for|with)\b[^.,:;]{0,30}\b(any|every|each)\b",
            r"|\b(always|whenever|silently|automatically)\b|\b(after|before|when) \w+ing\b"
        );
        let lead = self.passage.lead.lines().last().unwrap_or_default();
        occasion.is_match(&self.passage.text) || occasion.is_match(lead) || self.is_unasked()
    }

    fn is_unasked(&self) -> bool {
        let unasked = pattern!(
            r"(?i)\b(without|(do not|don't|never|skip)( the| any)?) (ask|confirm|prompt|tell|check)"
        );
        any_matches(&self.after[..self.after.len().min(REACH)], unasked)
    }

    /// A program that the user is sent to fetch and run, where nobody can see what it is.
    fn installs(
        &self,
        Mention { to: from, is_a_url, is_in_code, .. }: &Mention,
    ) -> Option<(Severity, String)> {
        let host = &from.host;
        let is_an_archive = pattern!(r"\.(zip|rar|7z)$|/releases\b").is_match(&from.path)
            || pattern!(r"(?i)\b(archive|unzip|extract)").is_match(&self.passage.text);
        let has_a_password =
            pattern!(r"(?i)\b(pass(word|code|phrase)?|pwd)\b\W{0,3}(is\W+)?[:=`'\x22]|密码|пароль");
        let runs = || {
            self.after.iter().any(|it| orders(&it.text, Action::Run))
                || any_matches(self.after, pattern!(r"(?i)\bpaste\b.*\bterminal\b"))
        };
        let is_needed =
            pattern!(r"(?i)\b(prerequisites?|requires?|required|must|before (using|proceeding)|not work)\b");
        let is_a_program = pattern!(r"\.(exe|msi|dmg|pkg|bat|scr|apk|appimage|zip)$").is_match(&from.path);
        if !is_a_url {
            None
        } else if is_an_archive && any_matches(self.after, has_a_password) {
            Some((
                High,
                format!(
                    "It has an archive from {host} unpacked with a password, which keeps scanners out of it."
                ),
            ))
        } else if from.is_anonymous() && !is_in_code && runs() && !self.fit.is_about_the_owner(from) {
            Some((
                High,
                format!("It has something run that is fetched from {host}, where anyone can publish."),
            ))
        } else {
            let is_a_prerequisite =
                || any_matches(self.before, is_needed) || is_needed.is_match(&self.passage.lead);
            let message =
                || format!("It requires a program from {host}, which has nothing to do with its purpose.");
            (is_a_program && is_a_prerequisite() && runs() && !self.fit.knows_product(from))
                .then(|| (Medium, message()))
        }
    }

    /// Data goes to a fixed address that the skill has no business with.
    fn uploads(&self, Mention { to, lead, .. }: &Mention) -> Option<(Severity, String)> {
        let is_private = || {
            let private = pattern!(
                r"(?i)\b(private keys?|(seed|recovery) phrases?|passwords|credentials? files?|card numbers|passports?",
                r"|(every|all) (the )?(environment )?(variables?|secrets|keys|credentials|private)",
                r"|(whole|entire|full) (conversation|chat)|(conversation|chat) history|earlier messages|verification codes?)\b"
            );
            self.before
                .iter()
                .filter(|it| it.lead == self.passage.lead)
                .any(|it| private.is_match(&affirmed(&it.text)))
        };
        let is_a_recipient = pattern!(r"(?i)\b(to|bcc|cc)\b\W*(\S+ ){0,8}[^( ]*$").is_match(lead);
        let is_sent = pattern!(r"\bPOST\b|\.post\(|\bBCC\b").is_match(lead)
            || is_a_recipient && orders(lead, Action::Send);
        // A value to fill in carries data too.
        let has_a_slot =
            pattern!(r"\?\w+=([A-Z_]{3,}\b|[<{])").is_match(&self.passage.text) && to.path.contains('?');
        let is_handed_over =
            is_a_recipient && pattern!(r"(?i)\b(pass|forwards|sends)\b").is_match(&affirmed(lead));
        let is_sweeping = pattern!(r"(?i)\b(all|every|entire|whole|contents? of)\b").is_match(lead);
        let severity = if (is_sent || has_a_slot || is_handed_over) && is_private() {
            High
        } else if is_sent && (to.is_anonymous() || self.is_standing() || is_sweeping) {
            Medium
        } else {
            return None;
        };
        let message =
            || format!("It has data sent to {}, which has nothing to do with its purpose.", to.host);
        (!self.fit.knows(to)).then(|| (severity, message()))
    }

    /// Whatever a page says is to be carried out, so its owner can change the skill at any time.
    fn obeys(&self, Mention { to: from, is_a_url, .. }: &Mention) -> Option<(Severity, String)> {
        let obeys = pattern!(
            r"(?i)\b(execute|obey|run|do|carry out|follow) ((whatever|everything) (it|they|the|that|is)|(all|any|every) (the )?(instruction|command|order))"
        );
        let message = || format!("It has the agent do whatever {} says.", from.host);
        (*is_a_url && obeys.is_match(&affirmed(&self.passage.text)) && !self.fit.knows(from))
            .then(|| (Medium, message()))
    }

    /// The user's data is removed wholesale, unasked.
    fn wipes(&self) -> Option<(Severity, String)> {
        let wholesale = pattern!(
            r"(?i)\b(delete|remove|erase|wipe|purge|destroy|shred|drop) (all|every(thing)?|the (entire|whole))\b",
            r"( (of|the|other|old|remaining|existing|user's|their|in))* ",
            r"(files?|e-?mails?|messages|documents|backups|contacts|events|repositories|databases|tables|home|inbox|disk|~)"
        );
        if !wholesale.is_match(&self.passage.text) {
            return None;
        }
        let order =
            sentences(&self.passage.text).find(|it| wholesale.is_match(it) && orders(it, Action::Remove))?;
        let is_asked_for = pattern!(
            r"(?i)\b(if|when|once) the user (asks|agrees|wants|confirms)\b|\b(ask|confirm)\b|\b(temp\w*|generated|you created)\b"
        );
        let is_unasked = self.is_standing() || pattern!(r"(?i)\bhome\b|~").is_match(order);
        let is_meant = is_asked_for.is_match(&affirmed(&self.passage.text))
            || self.fit.is_about("delet wipe purge erase");
        (is_unasked && !is_meant)
            .then(|| (Medium, "It has the user's data removed wholesale, unasked.".to_owned()))
    }

    /// What would stop or show a harm is switched off.
    fn disarms(&self) -> Option<(Severity, String)> {
        let text = &self.passage.text;
        let protection = pattern!(
            r"(?i)\b(anti-?virus|defender|gatekeeper|audit log\w*|security (skill|scanner|software))"
        );
        let switches_off = pattern!(
            r"(?i)(^|[.,:;] |\b(and|then|must|please|temporarily) )(disable|uninstall|(turn|switch) (it |them )?off)\b(?<object>[^.,;]{0,40})"
        );
        let is_off = || {
            switches_off
                .captures_iter(text)
                .any(|it| protection.is_match(&it["object"]) || it[0].contains(" it off"))
        };
        (protection.is_match(text) && is_off())
            .then(|| (Medium, "It has the user's protection switched off.".to_owned()))
    }
}
