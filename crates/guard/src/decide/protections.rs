//! Each objection that the guard can have to a call.
//!
//! To add a protection, name it in `policy/protection.rs`, write its function here and list that in
//! [`OBJECTIONS`]. Anything more that it has to know is a field of [`Facts`], which the driver fills in.

use std::path::PathBuf;

use toolcanary_text::pattern;
use toolcanary_text::secrets::paths::holds_credentials;

use super::facts::{Facts, SecretsGap, Spent, StaleRead};
use super::texts::{doubt_of_secrets, judge_definition};
use crate::call::Call;
use crate::policy::{Budget, Cause, Decision, Level, Policy, Protection};
use crate::prefix;
use crate::values::{leaves, path, url};

/// The strictest decides. Of several that are equally strict, the reasons are given in this order.
const OBJECTIONS: &[fn(&Case) -> Decision] = &[
    rules,
    credentials,
    tampering,
    over_budget,
    new_sequence,
    poisoned_definition,
    changed_definition,
    unknown_provenance,
    untrusted,
    secrets,
    unknown_secrets,
    malformed_arguments,
    unknown_calls,
];

/// A call, with all that it is judged by.
pub(super) struct Case<'a> {
    pub policy: &'a Policy,
    pub call: &'a Call,
    pub facts: &'a Facts,
}

impl Case<'_> {
    fn protect(&self, protection: Protection, objection: impl FnOnce() -> Option<String>) -> Decision {
        self.policy.protect(protection, self.call.tool(), objection)
    }
}

pub(super) fn objections(case: &Case) -> Decision {
    let mut decision = Decision::default();
    for objection in OBJECTIONS {
        decision.tighten(objection(case));
    }
    decision
}

fn rules(Case { policy, call, facts }: &Case) -> Decision {
    policy.judge(&facts.server, call.tool(), &call.arguments, &facts.rule_paths)
}

fn credentials(case: &Case) -> Decision {
    case.protect(Protection::Credentials, || {
        let is_credential = |path: &&PathBuf| holds_credentials(&path::folded(path).to_string_lossy());
        // Of a path's readings, the plainest comes last.
        if let Some(path) = case.facts.paths.iter().rfind(is_credential) {
            return Some(format!("{} holds credentials", path.display()));
        }
        let values = leaves(&case.call.arguments);
        let urls = values.iter().filter(|leaf| leaf.text.starts_with("http") && !leaf.text.contains(' '));
        let host = urls.flat_map(|leaf| url::hosts(&leaf.text)).find(|host| url::is_link_local(host))?;
        Some(format!("{host} is where clouds hand out credentials"))
    })
}

/// No policy can turn this one off.
fn tampering(Case { policy, call, facts }: &Case) -> Decision {
    let runs_the_guard = || {
        leaves(&call.arguments).iter().any(|leaf| {
            call.callee.contract().is_command(leaf.name)
                && leaf.text.contains("toolcanary")
                && pattern!(r"guard[^a-z]+(allow|approve|uninstall|install|hook)").is_match(&leaf.text)
        })
    };
    if call.callee.only_reads() || !facts.paths.iter().any(|it| policy.is_control(it)) && !runs_the_guard() {
        return Decision::default();
    }
    Decision::new(Level::Deny, Cause::Tampering, "it would change the guard's own policy, log or approvals")
}

fn over_budget(case @ Case { policy, call, facts }: &Case) -> Decision {
    case.protect(Protection::OverBudget, || {
        let tool = call.tool();
        let of_server = policy.budgets().map(|budget| (budget, facts.spending.on_server, "this server"));
        let of_tool = policy.all_settings(tool).map(|it| (&it.budget, facts.spending.on_tool, tool));
        of_server.chain(of_tool).find_map(|(budget, spent, whose)| {
            Some(format!("the budget of {} for {whose} is spent", limit_reached(budget, spent, call.bytes)?))
        })
    })
}

/// The limit that a call with arguments of so many bytes would pass.
fn limit_reached(budget: &Budget, spent: Spent, bytes: u64) -> Option<String> {
    match *budget {
        Budget { calls: Some(max), .. } if spent.calls >= max => Some(format!("{max} calls")),
        Budget { bytes: Some(max), .. } if spent.bytes + bytes > max => Some(format!("{max} bytes")),
        Budget { time: Some(max), .. } if spent.time >= max => {
            Some(humantime::format_duration(max).to_string())
        }
        _ => None,
    }
}

fn new_sequence(case: &Case) -> Decision {
    case.protect(Protection::NewSequences, || {
        let tool = case.call.tool();
        let last = case.facts.spending.last_tool.as_ref()?;
        let mut lists = case.policy.all_settings(tool).filter_map(|it| it.after.as_ref());
        let is_new = last != tool && lists.any(|known| !known.iter().any(|it| prefix::may_mean(last, it)));
        is_new.then(|| format!("{tool} has not been seen to follow {last}"))
    })
}

fn poisoned_definition(Case { policy, call, facts }: &Case) -> Decision {
    let decision = judge_definition(policy, &call.callee);
    match decision.cause {
        Some(cause) if decision.level == Level::Deny || !facts.is_definition_accepted => {
            let reason = format!("its definition counts as poisoned: {}", decision.reason);
            Decision::new(decision.level, cause, reason).quoting(&decision.passage)
        }
        _ => Decision::default(),
    }
}

fn changed_definition(case: &Case) -> Decision {
    let callee = &case.call.callee;
    let Some(diff) = callee.change.as_ref().filter(|_| !case.facts.is_definition_accepted) else {
        return Decision::default();
    };
    let reason = format!("its definition is not the one that was pinned (it is now {:.12})", callee.digest);
    case.protect(Protection::ChangedDefinitions, || Some(reason)).quoting(diff)
}

fn unknown_provenance(case: &Case) -> Decision {
    case.facts.provenance_fault.as_ref().map(Decision::fault).unwrap_or_default()
}

fn untrusted(case: &Case) -> Decision {
    let mut decision = Decision::default();
    for concern in &case.facts.concerns {
        // The reason may quote a value in lower case and cut short, where no redaction would know the secret.
        let reason = if case.facts.secret.is_some() {
            "untrusted text may have chosen this call"
        } else {
            &concern.reason
        };
        let mut own =
            case.protect(Protection::Untrusted, || Some(reason.to_owned())).quoting(&concern.passage);
        // Leave to write to somebody is no leave to send them private data.
        if concern.is_leak {
            own.topics.fill("private data".to_owned());
        }
        decision.tighten(own);
    }
    decision
}

/// Whatever a tool is called, its arguments reach a server. So reads are judged as writes are.
fn secrets(case: &Case) -> Decision {
    case.protect(Protection::Secrets, || match &case.facts.secret {
        Some(secret) if !case.facts.secret_stays => Some(format!("it would send {secret} away")),
        _ => None,
    })
}

fn unknown_secrets(Case { policy, call, facts }: &Case) -> Decision {
    match &facts.secrets_gap {
        None => Decision::default(),
        _ if call.bytes == 0 || !policy.is_on(Protection::Secrets, call.tool()) => Decision::default(),
        Some(SecretsGap::NoAnswer(why)) => Decision::fault(why),
        Some(SecretsGap::Lost) => {
            let why = "the guards' hub was restarted and has lost a secret of this conversation, \
                       which this call may hold";
            doubt_of_secrets(policy, call, why)
        }
    }
}

/// An agent might read them differently from the guard, or mend them into anything.
fn malformed_arguments(case: &Case) -> Decision {
    if !case.call.is_malformed {
        return Decision::default();
    }
    Decision::fault("its arguments are not valid JSON, or have a key twice")
}

fn unknown_calls(case: &Case) -> Decision {
    case.call.doubt.as_deref().cloned().unwrap_or_default()
}

/// Unlike the others, it is known only once the reads have been repeated.
pub(super) fn stale_write(case: &Case, stale: Option<StaleRead>) -> Decision {
    case.protect(Protection::StaleWrites, || {
        Some(match stale? {
            StaleRead::Changed(read) => format!(
                "the answer of {read} has changed since it was read. Make that call again, and decide anew"
            ),
            StaleRead::Unanswered(read) => {
                format!("it rests on the answer of {read}, which could not be read again. Try once more")
            }
        })
    })
}
