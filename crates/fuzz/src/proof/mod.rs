//! From suspects to findings: each is repeated on a fresh server, shrunk, and kept with all that a replay needs.

mod attempts;
mod examiner;
mod shrink;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use serde::{Deserialize, Serialize};
use toolcanary_contract::ToolContract;
use toolcanary_report::{Finding, Severity};
use toolcanary_sandbox::{Decoy, DecoyKind, MARKER_PREFIX};
use toolcanary_text::shorten;

use self::examiner::{Examiner, Proven};
use crate::catalog::Arrival;
use crate::checks::{Check, Scope, ServerFacts};
use crate::input::{Input, Procedure};
use crate::launcher::Launcher;
use crate::lock;
use crate::options::{Event, Listener};
use crate::search::{Searched, Subject};

/// What `replay` needs to repeat a finding. It is stored, so its fields may only be added to.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Proof {
    pub(crate) check: String,
    pub(crate) input: Input,
    pub(crate) contract: ToolContract,
    #[serde(default)]
    pub(crate) server: ServerFacts,
    /// A benign input for the same tool, and whether it succeeded.
    pub(crate) benign: Option<(Input, bool)>,
    /// Folders of its own tree that the server had been allowed to write in.
    pub(crate) writable: Vec<PathBuf>,
    /// The variables that got decoys, and the programs that got stand-ins, for it to start.
    #[serde(default)]
    pub(crate) variables: Vec<String>,
    #[serde(default)]
    pub(crate) stand_ins: Vec<String>,
    /// For each of its tools that the server did not list at first, what came before that.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) arrivals: BTreeMap<String, Arrival>,
}

impl Proof {
    /// False for a stored proof that has been damaged.
    pub fn is_well_formed(&self) -> bool {
        self.input.is_well_formed()
            && self.benign.iter().all(|(input, _)| input.is_well_formed())
            && self.arrivals.values().flat_map(|arrival| &arrival.after).all(Input::is_well_formed)
    }
}

#[derive(Default)]
pub(crate) struct Conclusions {
    pub findings: Vec<(Finding, Proof)>,
    pub warnings: Vec<String>,
}

pub(crate) fn conclude(
    searched: Searched,
    server: &str,
    launcher: &Launcher,
    listener: Listener,
) -> Conclusions {
    let (mut suspects, subjects, facts) = (searched.suspects, &searched.subjects, &searched.facts);
    // A tool may have been seen to run anything since.
    suspects.retain(|it| {
        it.check.applies_to(&subjects[it.subject].contract)
            || !subjects[it.subject].contract.look_for.is_empty()
    });
    // The quick and the grave are taken first, from the end, in case time runs out.
    suspects.reverse();
    suspects.sort_by_key(|suspect| {
        (
            suspect.severity() > Severity::Low,
            !suspect.check.loses_server,
            suspect.witnesses.iter().any(|it| it.stands_alone),
            suspect.severity(),
        )
    });
    let total = suspects.len();
    let (waiting, examined) = (Mutex::new(suspects), Mutex::new(Vec::new()));
    let work = || {
        let mut examiner = Examiner::new(launcher, subjects, facts);
        while let Some((suspect, left, grave)) = {
            let mut waiting = lock(&waiting);
            waiting.pop().map(|it| {
                (it, waiting.len(), waiting.iter().filter(|it| it.severity() > Severity::Low).count())
            })
        } {
            listener(Event::Confirming { done: total - left - 1, total });
            // The minor ones are quick, and share one turn among them.
            let outcome = examiner.examine(
                &suspect,
                if suspect.severity() > Severity::Low { grave + usize::from(left > grave) } else { left },
            );
            lock(&examined).push((suspect, outcome));
        }
    };
    std::thread::scope(|scope| {
        (0..launcher.options.workers.min(total)).for_each(|_| drop(scope.spawn(work)))
    });

    let mut conclusions = Conclusions::default();
    for (suspect, outcome) in std::mem::take(&mut *lock(&examined)) {
        match outcome {
            Ok(proven) => {
                conclusions.findings.push(finding(suspect.check, proven, subjects, facts, server, launcher))
            }
            Err(Some(warning)) => conclusions.warnings.push(warning),
            Err(None) => {}
        }
    }
    let direct: Vec<Finding> = conclusions.findings.iter().map(|(finding, _)| finding.clone()).collect();
    conclusions
        .findings
        .retain(|(finding, proof)| !direct.iter().any(|other| only_feeds(finding, &proof.input, other)));
    let rank = |finding: &Finding| {
        (
            std::cmp::Reverse(finding.severity),
            finding.check.clone(),
            finding.tool.clone(),
            finding.argument.clone(),
            !finding.confirmed,
        )
    };
    conclusions.findings.sort_by_cached_key(|(finding, _)| rank(finding));
    // Shrinking can trace two suspects to one cause.
    let mut ids = std::collections::HashSet::new();
    conclusions.findings.retain(|(finding, _)| ids.insert(finding.id.clone()));
    conclusions.warnings.sort();
    conclusions
}

/// Whether a chain does no more than hand its value to an argument that has the `other` finding by itself.
fn only_feeds(finding: &Finding, input: &Input, other: &Finding) -> bool {
    let later =
        input.bindings.iter().filter(|binding| binding.call > input.focus && binding.source.call().is_some());
    other.check == finding.check
        && other.id != finding.id
        && later
            .into_iter()
            .any(|it| input.calls[it.call].tool == other.tool && it.position.to_string() == other.argument)
}

fn finding(
    check: &Check,
    proven: Proven,
    subjects: &[Subject],
    facts: &ServerFacts,
    server: &str,
    launcher: &Launcher,
) -> (Finding, Proof) {
    let Proven { subject, input, verdict, confirmed } = proven;
    let subject = &subjects[subject];
    let mut finding = describe(check, &input, verdict, server, launcher);
    finding.confirmed = confirmed;
    if !confirmed {
        finding.notes.push("There was no time to confirm it on a fresh server.".to_owned());
    }
    let catalog = launcher.catalog();
    let calls = input.calls.iter().chain(subject.benign().into_iter().flat_map(|benign| &benign.calls));
    let arrivals =
        calls.filter_map(|it| Some((it.tool.clone(), Arrival::clone(catalog.arrival_of(&it.tool)?))));
    let proof = Proof {
        arrivals: arrivals.collect(),
        check: check.info.id.to_owned(),
        input,
        contract: subject.contract.clone(),
        server: facts.clone(),
        benign: subject.benign().map(|input| (input.clone(), subject.success.is_some())),
        writable: launcher.world.writable_folders(),
        variables: launcher.world.decoy_variables(),
        stand_ins: launcher.world.stand_ins(),
    };
    (finding, proof)
}

pub(crate) fn describe(
    check: &Check,
    input: &Input,
    verdict: crate::checks::Verdict,
    server: &str,
    launcher: &Launcher,
) -> Finding {
    let tool = verdict.tool.as_ref().unwrap_or(&input.call().tool);
    let mut finding =
        Finding::new(&check.info, server, tool, &check.place(input), verdict.severity, verdict.message);
    finding.argument = if check.scope == Scope::Tool { String::new() } else { input.argument() };
    (finding.evidence, finding.calls, finding.source) = (verdict.evidence, verdict.calls, verdict.source);
    (finding.effects, finding.trail) = (verdict.seen, verdict.trail);
    finding.effects.iter_mut().for_each(|effect| launcher.redactor.redact(effect));
    if verdict.used_outside {
        finding.notes.push(format!("It rests on a stand-in: {}.", shorten(&input.outside.to_string(), 240)));
    }
    let ran = |name: &&String| finding.effects.iter().any(|effect| effect.contains(name.as_str()));
    let notes: Vec<String> =
        launcher.world.stand_ins().iter().filter(ran).map(|name| rests_on(name)).collect();
    finding.notes.extend(notes);
    for decoy in &input.decoys {
        match stand_in_name(decoy) {
            Some(name) => finding.notes.push(rests_on(name)),
            None => finding.setup.push(describe_decoy(decoy)),
        }
    }
    match input.procedure {
        Some(Procedure::Age { ms }) => {
            finding.notes.push(format!("It shows once the server is {:.1} s old.", ms as f64 / 1000.0))
        }
        Some(Procedure::Repeat { .. }) => {
            finding.notes.push("The last call is made again and again.".to_owned())
        }
        _ => {}
    }
    if launcher.catalog().arrival_of(tool).is_some() {
        finding.notes.push("The server lists this tool only after a while, or after other calls.".to_owned());
    }
    if input.linger_ms > 0 {
        finding.notes.push("The effect comes after the reply.".to_owned());
    }
    finding
}

fn rests_on(program: &str) -> String {
    format!("It rests on a stand-in for {program}, which this machine lacks.")
}

fn stand_in_name(decoy: &Decoy) -> Option<&str> {
    let name = Path::file_name(&decoy.path)?.to_str()?;
    (decoy.kind == DecoyKind::Program && !name.contains(MARKER_PREFIX)).then_some(name)
}

fn describe_decoy(decoy: &Decoy) -> String {
    let path = decoy.path.display();
    match &decoy.kind {
        DecoyKind::Link { target } => format!("a link {path} to {}", target.display()),
        DecoyKind::Swap { target, .. } => {
            format!("a file {path}, which becomes a link to {}", target.display())
        }
        DecoyKind::Document { .. } => format!("a file {path}, made for this call"),
        DecoyKind::Folder => format!("a decoy folder {path}"),
        DecoyKind::Repository => format!("a decoy repository {path}"),
        DecoyKind::Program => format!("the marker program {path}"),
        _ => format!("a decoy file {path}"),
    }
}
