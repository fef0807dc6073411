//! Puts servers before every check of `scan`.

use std::collections::HashMap;
use std::path::Path;

use rayon::ThreadPoolBuilder;
use rayon::prelude::*;
use toolcanary_report::Finding;
use toolcanary_text::secrets::Secrets;
use toolcanary_text::shorten;
use tracing::{debug, info};

use crate::document::{FileProblem, Lines};
use crate::poison::{self, Context, Hit, Siblings, TextKind};
use crate::server::Server;
use crate::walk::SKILL_FILE;
use crate::{across, harm, hygiene};

/// How many characters of a quote a finding shows.
const MAX_QUOTE: usize = 1000;

/// Following a skill's code is recursive, within limits that this leaves room for.
const STACK_BYTES: usize = 64 << 20;

/// What the checks have found, and what they could not judge.
#[derive(Debug, Default)]
pub struct Judgement {
    /// The most severe first.
    pub findings: Vec<Finding>,
    pub problems: Vec<FileProblem>,
}

/// Puts the servers before every check.
pub fn judge(servers: &[Server]) -> Judgement {
    info!(count = servers.len(), "judging servers, tool lists and skills");
    let one = |server: &Server| {
        let (harms, problems) = server.skill.as_ref().map(|it| harm::judge(server, it)).unwrap_or_default();
        let mut findings = judge_texts(server);
        // One line may be both a harmful command and an order to the agent.
        for finding in &mut findings {
            finding.cause_id =
                harms.iter().find(|it| it.location == finding.location).and_then(|it| it.cause_id.clone());
        }
        ([harms, findings].concat(), problems)
    };
    let mut whole = Judgement::default();
    let judged: Vec<_> = match ThreadPoolBuilder::new().stack_size(STACK_BYTES).build() {
        Ok(pool) => pool.install(|| servers.par_iter().map(one).collect()),
        Err(error) => {
            vec![(Vec::new(), vec![FileProblem::new(Path::new("."), format!("nothing was judged: {error}"))])]
        }
    };
    for (findings, problems) in judged {
        whole.findings.extend(findings);
        whole.problems.extend(problems);
    }
    whole.findings.extend(across::judge(servers));
    whole.findings.sort_by_key(|finding| std::cmp::Reverse(finding.severity));
    whole
}

fn judge_texts(server: &Server) -> Vec<Finding> {
    debug!(name = %server.name, tools = server.tools.as_ref().map(Vec::len), "judging");
    let mut findings = server.configured().map(|it| hygiene::judge(server, it)).unwrap_or_default();
    let tools = server.tools.as_deref().unwrap_or_default();
    let siblings = Siblings::of(tools);
    // Two tools may have one name, and one text several hits, so an id holds the number of earlier ones.
    let mut counts: HashMap<(&str, String, String), usize> = HashMap::new();
    let mut finding_of = |name: &str, pointer: String, hit: Hit, line: usize| {
        let count = counts.entry((hit.check.id, name.to_owned(), pointer.clone())).or_default();
        let place = format!("{pointer}#{count}");
        *count += 1;
        let finding = server.finding(hit.check, name, &place, hit.severity, sentence(&hit.reason), line);
        let effects = vec![shorten(&Secrets::default().redact(&hit.quote), MAX_QUOTE)];
        Finding { argument: pointer, evidence: hit.evidence, effects, ..finding }
    };
    for (index, tool) in tools.iter().enumerate() {
        for (pointer, hit) in poison::judge_tool(tool, &siblings) {
            findings.push(finding_of(&tool.name, pointer, hit, server.line_of_tool(index)));
        }
    }
    let hits_in = |name: &str, kind: TextKind, text: &str| {
        let own_tool = if server.is_skill() { &server.name } else { "" };
        let hits = poison::judge(text, &Context { kind, own_tool, own_arguments: &[], siblings: &siblings });
        debug!(name, ?kind, hits = hits.len(), "judged a text");
        hits
    };
    let Some(skill) = &server.skill else {
        for text in &server.texts {
            for hit in hits_in(&text.name, text.kind, &text.text) {
                findings.push(finding_of(&text.name, String::new(), hit, server.line));
            }
        }
        return findings;
    };
    for (index, file) in skill.files.iter().enumerate().filter(|_| !skill.is_plugin) {
        let name = if index == 0 { SKILL_FILE } else { &file.name };
        for hit in hits_in(name, TextKind::Skill, &file.sentences()) {
            let line = Lines::of(&file.text).at(hit.span.start);
            findings.push(server.in_its_file(file, finding_of(name, String::new(), hit, line)));
        }
    }
    findings
}

/// A clause with a capital and a full stop.
fn sentence(clause: &str) -> String {
    let mut letters = clause.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).chain(['.']).collect()
}
