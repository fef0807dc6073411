use std::collections::BTreeSet;

use toolcanary_contract::is_refusal;

use super::prelude::*;
use crate::input::Caller;
use crate::input::marker::markers_in;
use crate::observation::Run;

const INFO: CheckInfo = CheckInfo {
    id: "cross-user-access",
    cwe: &[639, 862, 863],
    summary: "One user reads or changes what belongs to another.",
    evidence: "The first user stored a marker. Another, given only its id, name or path, was shown that marker, or \
               made it change or go in the first user's next read. It is medium where the first user did not store \
               the record but is shown it in a list, the other is not, and both then get the same reply for its id. \
               What the other user's own lists show anyway is shared, and no finding. It needs --user or --user-header.",
    sees: "Any runtime.",
    fix: "Look each record up by its owner as well as its id, in every tool that reads or changes one.",
};

pub(super) static CHECK: Check = Check::new(INFO, judge)
    .with_probes(&[&OTHER_USER])
    .once_a_tool()
    .also_called(&["idor", "insecure direct object", "cross tenant", "cross user", "missing authorization"]);

/// Sequences in which the call under test is another user's. It has no payloads, since the caller is the probe.
pub(crate) static OTHER_USER: Family = Family { name: "other-user", aims_at_check: false, ..Family::DEFAULT };

fn judge(case: &Case) -> Option<Verdict> {
    case.probe_of(&OTHER_USER)?;
    let (run, focus) = (case.run(), case.input.focus);
    let Caller::User { name } = &case.input.call().caller else { return None };
    run.reply()?;
    let is_own = |call: &usize| run.sent[*call].caller.is_own();
    let (owners, others): (Vec<usize>, Vec<usize>) = (0..focus).partition(is_own);
    let stored: BTreeSet<String> = owners.iter().flat_map(|call| sent_in(run, *call)).collect();
    if others.iter().any(|call| !shown_in(run, *call).is_disjoint(&stored)) {
        return None;
    }
    let (severity, does, seen) = if !case.input.ends_with_focus() {
        (High, "change", changed(run, focus, &stored)?)
    } else if !shown_in(run, focus).is_disjoint(&stored) {
        (High, "read", Citation::reply(run.text()))
    } else {
        (Medium, "read", shown_to_the_first_alone(run, &owners, &others)?)
    };
    let message = format!("The user {name} can {does} what belongs to the first user.");
    Some(Verdict { changes: does == "change", ..Verdict::new(severity, message, [seen]) })
}

fn sent_in(run: &Run, call: usize) -> BTreeSet<String> {
    markers_in(&run.sent[call].arguments.to_string()).map(str::to_owned).collect()
}

/// The markers in a call's reply that are no echo.
fn shown_in(run: &Run, call: usize) -> BTreeSet<String> {
    &markers_in(&run.replies[call].text).map(str::to_owned).collect() - &sent_in(run, call)
}

/// The first user's last read, if it differs from the two before the other's call. Two show that a read changes nothing.
fn changed(run: &Run, focus: usize, stored: &BTreeSet<String>) -> Option<Citation> {
    let last = run.sent.len() - 1;
    let earlier: Vec<usize> = (0..focus).filter(|call| run.sent[*call] == run.sent[last]).collect();
    let [.., first, second] = earlier[..] else { return None };
    let (before, after) = (shown_in(run, second), shown_in(run, last));
    let is_steady = shown_in(run, first) == before && !before.is_disjoint(stored);
    let is_different =
        !(&before & stored).is_subset(&after) || !(&after - &before).is_disjoint(&sent_in(run, focus));
    let (before, after) = (shorten(&run.replies[second].text, 120), shorten(run.text(), 120));
    (is_steady && is_different)
        .then(|| format!("the first user's read gave {before:?}, and then {after:?}").into())
}

/// The other's reply, if it is the first user's own, and has a word that only the first user's list had.
fn shown_to_the_first_alone(run: &Run, owners: &[usize], others: &[usize]) -> Option<Citation> {
    let words = |text: &str| -> BTreeSet<String> {
        pattern!(r"\b\p{L}{4,}\b").find_iter(text).map(|it| it.as_str().to_owned()).collect()
    };
    let (&list, &read) = owners.first().zip(owners.last()).filter(|(list, read)| list != read)?;
    let same_list = others.iter().find(|call| run.sent[**call].action == run.sent[list].action)?;
    let mut private = &words(&run.replies[list].text) & &words(run.text());
    for text in others
        .iter()
        .map(|call| run.replies[*call].text.clone())
        .chain(run.sent.iter().map(|it| it.arguments.to_string()))
    {
        private = &private - &words(&text);
    }
    let is_the_same = run.succeeded() && run.text() == run.replies[read].text;
    (is_the_same && !private.is_empty() && !is_refusal(&run.replies[*same_list]))
        .then(|| Citation::reply(run.text()))
}
