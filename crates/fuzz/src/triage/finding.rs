//! Writes a verdict up as a finding.

use std::cmp::Reverse;
use std::collections::HashSet;

use toolcanary_report::Finding;
use toolcanary_sandbox::{Decoy, DecoyKind, MARKER_PREFIX};
use toolcanary_text::shorten;

use super::proof::Proof;
use crate::checks::{Check, Scope, Verdict};
use crate::execute::Catalog;
use crate::input::{Input, Procedure};
use crate::redact::Redactor;

/// What a finding says of the run, beyond its own input and verdict.
pub(crate) struct Describer<'a> {
    /// The server's name.
    pub server: &'a str,
    pub catalog: &'a Catalog,
    /// The programs that were stood in for.
    pub stand_ins: Vec<String>,
    pub redactor: &'a Redactor,
}

impl Describer<'_> {
    pub fn describe(&self, check: &Check, input: &Input, verdict: Verdict, is_confirmed: bool) -> Finding {
        let tool = verdict.tool.as_deref().unwrap_or(input.call().name());
        let real_name = self.catalog.surface.real_name(tool);
        // Each operation of a dispatcher has findings of its own.
        let place = format!("{}{}", &tool[real_name.len()..], check.place(input));
        let mut finding =
            Finding::new(&check.info, self.server, real_name, &place, verdict.severity, verdict.message);
        finding.argument = if check.scope == Scope::Tool { String::new() } else { input.argument() };
        finding.confirmed = is_confirmed;
        finding.evidence = verdict.evidence;
        finding.calls = verdict.calls;
        for call in &mut finding.calls {
            call.tool = self.catalog.surface.real_name(&call.tool).to_owned();
        }
        finding.source = verdict.source;
        finding.trail = verdict.trail;
        finding.effects = verdict.seen;
        for effect in &mut finding.effects {
            self.redactor.redact(effect);
        }
        let setup = input.decoys.iter().filter(|decoy| stand_in_name(decoy).is_none());
        finding.setup.extend(setup.map(describe_decoy));
        if verdict.used_outside {
            let outside = shorten(&input.outside.to_string(), 240);
            finding.notes.push(format!("It rests on a stand-in: {outside}."));
        }
        let ran = |name: &&str| verdict.cited.iter().any(|citation| citation.names_program(name));
        let stand_ins = self.stand_ins.iter().map(String::as_str).filter(ran);
        for program in stand_ins.chain(input.decoys.iter().filter_map(stand_in_name)) {
            finding.notes.push(format!("It rests on a stand-in for {program}, which this machine lacks."));
        }
        if let Some(Procedure::Age { ms }) = input.procedure {
            finding.notes.push(format!("It shows once the server is {:.1} s old.", ms as f64 / 1000.0));
        }
        let is_repeated = matches!(input.procedure, Some(Procedure::Repeat { .. }));
        let is_listed_late = self.catalog.arrival_of(tool).is_some();
        let notes = [
            (is_repeated, "The last call is made again and again."),
            (is_listed_late, "The server lists this tool only after a while, or after other calls."),
            (input.linger_ms > 0, "The effect comes after the reply."),
            (!is_confirmed, "The run ended before it could be confirmed on a fresh server."),
        ];
        let applying = notes.into_iter().filter(|(applies, _)| *applies);
        finding.notes.extend(applying.map(|(_, note)| note.to_owned()));
        finding
    }
}

/// Puts the gravest first, and drops those that only repeat another.
pub(crate) fn drop_duplicates(findings: &mut Vec<(Finding, Proof)>) {
    let all: Vec<Finding> = findings.iter().map(|(finding, _)| finding.clone()).collect();
    findings.retain(|(finding, proof)| !all.iter().any(|other| only_feeds(finding, &proof.input, other)));
    findings.sort_by_cached_key(|(it, _)| {
        (Reverse(it.severity), it.check.clone(), it.tool.clone(), it.argument.clone(), !it.confirmed)
    });
    // Shrinking can trace two candidates to one cause.
    let mut ids = HashSet::new();
    findings.retain(|(finding, _)| ids.insert(finding.id.clone()));
}

/// Whether a chain does no more than hand its value to an argument that has the `other` finding by itself.
fn only_feeds(finding: &Finding, input: &Input, other: &Finding) -> bool {
    let mut later = input.bindings.iter().filter(|it| it.call > input.focus && it.source.call().is_some());
    other.check == finding.check
        && other.id != finding.id
        && input.call().caller.is_own()
        && later
            .any(|it| input.calls[it.call].name() == other.tool && it.position.to_string() == other.argument)
}

fn stand_in_name(decoy: &Decoy) -> Option<&str> {
    let name = decoy.path.file_name()?.to_str()?;
    (decoy.kind.is_program() && !name.contains(MARKER_PREFIX)).then_some(name)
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
