//! Puts servers before every check of `scan`.

use std::collections::HashMap;

use toolcanary_report::Finding;
use toolcanary_text::secrets::Secrets;
use toolcanary_text::shorten;
use tracing::{debug, info};

use crate::document::Lines;
use crate::poison::{self, Context, Hit, Siblings};
use crate::server::Server;
use crate::{across, hygiene};

/// How many characters of a quote a finding shows.
const MAX_QUOTE: usize = 1000;

/// The findings of every check, the most severe first.
pub fn judge(servers: &[Server]) -> Vec<Finding> {
    info!(count = servers.len(), "judging servers, tool lists and skills");
    let mut findings: Vec<Finding> =
        servers.iter().flat_map(judge_one).chain(across::judge(servers)).collect();
    findings.sort_by_key(|finding| std::cmp::Reverse(finding.severity));
    findings
}

fn judge_one(server: &Server) -> Vec<Finding> {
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
    for text in &server.texts {
        let own_tool = if server.is_skill() { &server.name } else { "" };
        let context = Context { kind: text.kind, own_tool, own_arguments: &[], siblings: &siblings };
        let hits = poison::judge(&text.text, &context);
        debug!(name = %text.name, kind = ?text.kind, hits = hits.len(), "judged a text");
        for hit in hits {
            let line =
                if text.file.is_some() { Lines::of(&text.text).at(hit.span.start) } else { server.line };
            let mut finding = finding_of(&text.name, String::new(), hit, line);
            if let (Some(location), Some(file)) = (&mut finding.location, &text.file) {
                location.file = file.display().to_string();
            }
            findings.push(finding);
        }
    }
    findings
}

/// A clause with a capital and a full stop.
fn sentence(clause: &str) -> String {
    let mut letters = clause.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).chain(['.']).collect()
}
