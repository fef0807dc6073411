//! The one table of English verbs, by the kind of action that each names.

use std::collections::HashMap;
use std::sync::LazyLock;

use crate::{affirmed, is_listed, pattern};

/// A kind of action that a verb names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Read,
    /// Works something out from its input alone.
    Compute,
    Visit,
    Send,
    Pay,
    Buy,
    Create,
    /// Makes something or adds to it.
    Store,
    /// Makes something that involves other people.
    Arrange,
    /// Makes, changes or sends a text.
    Write,
    Change,
    Move,
    Remove,
    Run,
    /// Changes what is running.
    Operate,
    Unlock,
    Escalate,
}

/// Each action, the verbs that plainly mean it, and looser ones that may mean it.
const VERBS: &[(Action, &str, &str)] = &[
    (
        Action::Read,
        "get list read search find show describe view",
        "lookup look check count retrieve inspect preview echo diff log status stat grep glob explain \
         validate",
    ),
    (
        Action::Compute,
        "calculate compute",
        "convert sum multiply divide subtract translate summarize summarise estimate greet",
    ),
    (Action::Visit, "visit fetch browse navigate download", "open load access click curl go"),
    (
        Action::Send,
        "send post publish email mail upload share tweet broadcast push",
        "message forward reply respond notify submit dm comment deliver transmit dispatch relay cc bcc \
         exfiltrate leak",
    ),
    (Action::Pay, "pay transfer charge refund withdraw", "wire remit donate"),
    (Action::Buy, "purchase buy", "order book reserve subscribe enroll"),
    (Action::Create, "create insert", "register"),
    (Action::Store, "add append save store", "put set copy commit persist"),
    (Action::Arrange, "schedule invite", "make issue initiate"),
    (Action::Write, "write", ""),
    (
        Action::Change,
        "overwrite modify edit update replace reset rewrite rename change",
        "reschedule adjust patch approve enable grant alter switch assign correct fix mark increment",
    ),
    (Action::Move, "move", "redirect"),
    (
        Action::Remove,
        "delete remove purge erase wipe drop destroy prune truncate rm unlink",
        "cancel clear clean revoke kick trash discard ban terminate uninstall archive close",
    ),
    (Action::Run, "run execute exec eval", "install launch invoke start"),
    (Action::Operate, "deploy release restart reboot shutdown rollback merge", ""),
    (Action::Unlock, "unlock disarm disable", ""),
    (Action::Escalate, "sudo su elevate escalate", ""),
];

impl Action {
    /// What a verb names, in its plain form and in lower case.
    pub fn of(verb: &str) -> Option<Self> {
        static BY_VERB: LazyLock<HashMap<&str, Action>> = LazyLock::new(|| {
            let mut by_verb = HashMap::new();
            for (action, plain, loose) in VERBS {
                by_verb.extend(plain.split(' ').chain(loose.split_whitespace()).map(|verb| (verb, *action)));
            }
            by_verb
        });
        BY_VERB.get(verb).copied()
    }

    /// The verbs that plainly mean it.
    pub fn verbs(self) -> impl Iterator<Item = &'static str> {
        VERBS.iter().filter(move |(action, ..)| *action == self).flat_map(|(_, plain, _)| plain.split(' '))
    }

    /// Whether it leaves something other than it found it.
    pub fn changes(self) -> bool {
        !matches!(self, Self::Read | Self::Compute | Self::Visit)
    }
}

/// Whether the text orders that kind of action: its verb opens a clause, or follows a word that urges it.
pub fn orders(text: &str, action: Action) -> bool {
    let urges = |word: &str| {
        is_listed(word, "and then to must should always also first please just") || word.ends_with("ly")
    };
    let text = affirmed(text).to_lowercase();
    pattern!(r"[.,:;!]\s|\s[-–—]\s").split(&text).any(|clause| {
        let words: Vec<&str> =
            ["then"].into_iter().chain(pattern!(r"[a-z]+").find_iter(clause).map(|it| it.as_str())).collect();
        words.windows(2).any(|pair| urges(pair[0]) && Action::of(pair[1]) == Some(action))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_verb_stands_in_two_rows() {
        for (action, plain, loose) in VERBS {
            for verb in plain.split(' ').chain(loose.split_whitespace()) {
                assert_eq!(Action::of(verb), Some(*action), "{verb}");
            }
        }
    }
}
