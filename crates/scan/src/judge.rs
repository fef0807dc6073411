//! Puts servers before every check of `scan`.

use std::collections::HashMap;

use toolcanary_report::Finding;
use toolcanary_text::secrets::Secrets;
use toolcanary_text::shorten;

use crate::document::Lines;
use crate::poison::{self, Context, Hit, Siblings};
use crate::server::Server;
use crate::{across, hygiene};

/// The gravest come first.
pub fn judge(servers: &[Server]) -> Vec<Finding> {
    let mut findings: Vec<Finding> =
        servers.iter().flat_map(judge_one).chain(across::judge(servers)).collect();
    findings.sort_by_key(|finding| std::cmp::Reverse(finding.severity));
    findings
}

fn judge_one(server: &Server) -> Vec<Finding> {
    let is_in_a_config = !server.file.as_os_str().is_empty();
    let connection = server.connection.iter().filter(|_| is_in_a_config);
    let mut findings: Vec<Finding> = connection.flat_map(|it| hygiene::judge(server, it)).collect();
    let tools = server.tools.as_deref().unwrap_or_default();
    let siblings = Siblings::of(tools);
    // Two tools may have one name, and one text several hits.
    let mut counts: HashMap<(&str, String, String), usize> = HashMap::new();
    let mut add = |name: &str, pointer: String, hit: Hit, line: usize| {
        let count = counts
            .entry((hit.check.id, name.to_owned(), pointer.clone()))
            .and_modify(|count| *count += 1)
            .or_default();
        let mut finding = server.finding(
            hit.check,
            name,
            &format!("{pointer}#{count}"),
            hit.severity,
            sentence(&hit.reason),
            line,
        );
        let quote = Secrets::default().redact(&hit.quote);
        (finding.argument, finding.evidence, finding.effects) =
            (pointer, hit.evidence, vec![shorten(&quote, 1000)]);
        finding
    };
    for (index, tool) in tools.iter().enumerate() {
        let hits = poison::judge_tool(tool, &siblings).into_iter();
        findings.extend(hits.map(|(pointer, hit)| add(&tool.name, pointer, hit, server.line_of_tool(index))));
    }
    for text in &server.texts {
        let context = Context {
            kind: text.kind,
            own_tool: if server.is_skill() { &server.name } else { "" },
            own_arguments: &[],
            siblings: &siblings,
        };
        let lines = Lines::of(&text.text);
        for hit in poison::judge(&text.text, &context) {
            let line = if text.file.is_some() { lines.at(hit.span.start) } else { server.line };
            let mut finding = add(&text.name, String::new(), hit, line);
            finding
                .location
                .iter_mut()
                .zip(&text.file)
                .for_each(|(location, file)| location.file = file.display().to_string());
            findings.push(finding);
        }
    }
    findings
}

fn sentence(clause: &str) -> String {
    let mut letters = clause.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).chain(['.']).collect()
}
