use std::path::Path;
use std::sync::Arc;

use super::*;
use crate::callee::Callee;
use crate::poison::Poison;
use crate::provenance::Concern;

fn policy(text: &str) -> Policy {
    Policy::new(toml::from_str(text).unwrap(), Path::new("/settings/policy.toml")).unwrap()
}

fn mail(arguments: &str) -> Call {
    Call::parse(Arc::new(Callee::new("send_mail", None, &Policy::default())), arguments)
}

/// Each verdict on the call's way, when the user approves everything and the reads turn out as `stale`.
fn verdicts(policy: &Policy, call: &Call, facts: &Facts, mut stale: Option<StaleRead>) -> String {
    let mut stage = Stage::New;
    let mut way = String::new();
    loop {
        stage = match decide(policy, call, facts, stage) {
            Verdict::Allow(decision) => return format!("{way}allow({})", decision.cause_name()),
            Verdict::Deny(decision) => return format!("{way}deny({})", decision.cause_name()),
            Verdict::Ask { question, if_approved } => {
                way += &format!("ask({}) ", question.cause_name());
                if_approved
            }
            Verdict::ReadAgain(decision) => {
                way += "read ";
                Stage::Reread(decision, stale.take())
            }
        };
    }
}

fn concern(reason: &str) -> Concern {
    Concern { reason: reason.to_owned(), ..Concern::default() }
}

/// A change to the facts of a harmless call.
type Edit = fn(&mut Facts);

fn facts(edit: Edit) -> Facts {
    let mut facts = Facts::default();
    edit(&mut facts);
    facts
}

#[test]
fn each_fact_has_its_verdict() {
    let cases: &[(&str, Edit, &str)] = &[
        ("", |_| {}, "allow()"),
        ("default = 'deny'", |_| {}, "deny(rule)"),
        ("default = 'deny'", |it| it.only_watches = true, "allow(rule)"),
        ("[[rule]]\nserver = 'a'\ndecision = 'deny'", |it| it.server = "a".into(), "deny(rule)"),
        ("", |it| it.paths.push("/a/.env".into()), "ask(credentials) allow(credentials)"),
        ("", |it| it.paths.push("/Settings/policy.toml".into()), "deny(self)"),
        ("budget.calls = 2", |it| it.spending.on_server.calls = 1, "allow()"),
        ("budget.calls = 2", |it| it.spending.on_server.calls = 2, "deny(over-budget)"),
        ("tools.send_mail.budget.bytes = 9", |it| it.spending.on_tool.bytes = 7, "deny(over-budget)"),
        ("tools.send_mail.after = []", |it| it.spending.last_tool = Some("a".into()), "allow(new-sequences)"),
        ("", |it| it.concerns.push(concern("why")), "ask(untrusted) allow(untrusted)"),
        ("tools.send_mail.skip = ['untrusted']", |it| it.concerns.push(concern("why")), "allow()"),
        ("", |it| it.provenance_fault = Some("why".into()), "deny(fault)"),
        ("default = 'ask'", |it| it.secret = Some("a key".into()), "deny(secrets)"),
        ("", |it| it.secrets_gap = Some(SecretsGap::NoAnswer("why".into())), "deny(fault)"),
        ("", |it| it.secrets_gap = Some(SecretsGap::Lost), "ask(fault) allow(fault)"),
        ("protect.secrets = 'allow'", |it| it.secrets_gap = Some(SecretsGap::Lost), "allow()"),
    ];
    for (text, edit, expected) in cases {
        assert_eq!(
            verdicts(&policy(text), &mail(r#"{"to":"ann"}"#), &facts(*edit), None),
            *expected,
            "{text}"
        );
    }
}

#[test]
fn the_reads_are_repeated_last_and_never_for_a_call_that_is_denied() {
    let changed = || Some(StaleRead::Changed("get_note".into()));
    for (text, stale, expected) in [
        ("", None, "read allow()"),
        ("", changed(), "read deny(stale-writes)"),
        ("", Some(StaleRead::Unanswered("get_note".into())), "read deny(stale-writes)"),
        ("protect.stale-writes = 'flag'", changed(), "read allow(stale-writes)"),
        (
            "default = 'ask'\nprotect.stale-writes = 'ask'",
            changed(),
            "ask(rule) read ask(stale-writes) allow(rule)",
        ),
        ("default = 'deny'", None, "deny(rule)"),
    ] {
        let facts = facts(|it| it.rests_on_reads = true);
        assert_eq!(verdicts(&policy(text), &mail("{}"), &facts, stale), expected);
    }
}

#[test]
fn a_changed_definition_can_be_accepted_and_so_can_a_doubted_one_but_no_poisoned_one() {
    let way = |poison, facts: &Facts| {
        let mut callee = Callee::new("echo", None, &Policy::default());
        callee.change = Some("+ More.".into());
        callee.poison = poison;
        verdicts(&Policy::default(), &Call::parse(Arc::new(callee), "{}"), facts, None)
    };
    let accepted = facts(|it| it.is_definition_accepted = true);
    assert!(way(None, &Facts::default()).starts_with("ask(changed-definitions)"));
    assert_eq!(way(None, &accepted), "allow()");
    let poison = |is_certain| Some(Poison { is_certain, ..Poison::default() });
    assert_eq!(way(poison(true), &accepted), "deny(poisoned-definitions)");
    assert!(way(poison(false), &Facts::default()).starts_with("ask(poisoned-definitions)"));
    assert_eq!(way(poison(false), &accepted), "allow()");
}

#[test]
fn arguments_that_could_be_read_two_ways_are_denied() {
    for arguments in ["{", r#"{"to":"ann","to":"eve"}"#, "{},{}"] {
        assert_eq!(verdicts(&Policy::default(), &mail(arguments), &Facts::default(), None), "deny(fault)");
    }
}

#[test]
fn a_question_gives_every_reason_and_quotes_no_value_beside_a_secret() {
    let secret = Some("a key".to_owned());
    let concerns = vec![concern("its start was quoted")];
    let facts = Facts { secret, secret_stays: true, concerns, ..Facts::default() };
    let verdict = decide(&policy("default = 'ask'"), &mail("{}"), &facts, Stage::New);
    let Verdict::Ask { question, .. } = verdict else { panic!("it was not asked about") };
    assert_eq!(
        question.reason,
        "no rule of the policy allows this call of send_mail; and untrusted text may have chosen this call"
    );
}
