//! What is wrong only when servers are used together.

use std::collections::{BTreeMap, HashMap};

use toolcanary_protocol::Tool;
use toolcanary_report::{CheckInfo, Evidence, Finding, Severity};
use toolcanary_text::{name_words, pattern};

use crate::server::Server;

const TOGETHER: &str = "Any. `scan` compares the servers of one client, and those that were named together.";

pub(crate) static SHADOWED_TOOL: CheckInfo = CheckInfo {
    id: "shadowed-tool",
    cwe: &[706],
    summary: "Two tools that reach one model have the same name.",
    evidence: "The name stands in two servers' lists, or twice in one. It is low, since most clients add the server's name.",
    sees: TOGETHER,
    fix: "Turn one of them off, or check that your client tells them apart.",
};

pub(crate) static LOOKALIKE_TOOL: CheckInfo = CheckInfo {
    id: "lookalike-tool",
    cwe: &[1007],
    summary: "A tool's name can be taken for that of another server's tool.",
    evidence: "The two names look the same by Unicode's table of confusable characters, which is high. It is low where they \
               differ only in case and separators, or by one slip of the keyboard.",
    sees: TOGETHER,
    fix: "Find out which came later, and why. A name made to look like another is meant to catch its calls.",
};

pub(crate) static TOXIC_FLOW: CheckInfo = CheckInfo {
    id: "toxic-flow",
    cwe: &[1427],
    summary: "One model can read untrusted text, read private data, and send data out.",
    evidence: "By their names and descriptions, the tools that reach one model include all three kinds. Text from the first \
               can then tell the model to use the other two. This is an opinion, and so is low.",
    sees: TOGETHER,
    fix: "Keep one of the three out of the session, or have the client ask before anything is sent out.",
};

/// A longer name is no slip away from another.
const LONGEST_NAME: usize = 80;
const SHORTEST_TO_SLIP: usize = 8;

#[derive(Clone, Copy)]
struct Listed<'a> {
    server: &'a Server,
    index: usize,
    tool: &'a Tool,
}

pub(crate) fn judge(servers: &[Server]) -> Vec<Finding> {
    let mut by_client: BTreeMap<&str, Vec<Listed>> = BTreeMap::new();
    for server in servers.iter().filter(|server| !server.is_disabled) {
        let tools = server
            .tools
            .iter()
            .flatten()
            .enumerate()
            .filter(|(_, tool)| !tool.name.starts_with("prompt:") && !tool.name.starts_with("resource:"));
        by_client.entry(&server.client).or_default().extend(tools.map(|(index, tool)| Listed {
            server,
            index,
            tool,
        }));
    }
    by_client.values().flat_map(|tools| names(tools).into_iter().chain(flow(tools))).collect()
}

impl Listed<'_> {
    fn finding(&self, check: &CheckInfo, severity: Severity, message: String) -> Finding {
        self.server.finding(
            check,
            &self.tool.name,
            "",
            severity,
            message,
            self.server.line_of_tool(self.index),
        )
    }

    fn shown(&self) -> String {
        format!("{} of {}", self.tool.name, self.server.name)
    }
}

/// Each name is looked up by its forms, so the time is linear.
fn names(tools: &[Listed]) -> Vec<Finding> {
    let (mut exact, mut looks, mut plain, mut slips) =
        (HashMap::new(), HashMap::new(), HashMap::new(), HashMap::new());
    let (mut findings, mut reported) = (Vec::new(), std::collections::HashSet::new());
    for own in tools {
        let name = own.tool.name.as_str();
        let skeleton: String =
            unicode_security::skeleton(name).filter(|it| it.is_alphanumeric() || it.is_ascii()).collect();
        let letters = name.to_lowercase().replace(['_', '-', '.', ' '], "");
        let (same, alike, respelled) = (
            *exact.entry(name).or_insert(own),
            *looks.entry(skeleton).or_insert(own),
            *plain.entry(letters.clone()).or_insert(own),
        );
        let can_slip = letters.is_ascii() && (SHORTEST_TO_SLIP..LONGEST_NAME).contains(&letters.len());
        let shorter = (0..=letters.len())
            .filter(|_| can_slip)
            .map(|cut| [&letters[..cut], letters.get(cut + 1..).unwrap_or("")].concat());
        let near: Vec<&Listed> = shorter.map(|form| *slips.entry(form).or_insert(own)).collect();
        let is_elsewhere = |other: &&Listed| !std::ptr::eq(other.server, own.server);
        let finding = if !std::ptr::eq(same, own) {
            own.finding(
                &SHADOWED_TOOL,
                Severity::Low,
                format!("{} has a tool of this name too.", same.server.name),
            )
        } else if !std::ptr::eq(alike, own) {
            // The one with the odd letters is the imitation.
            let oddness =
                |it: &&Listed| it.tool.name.chars().filter(|letter| !letter.is_ascii_lowercase()).count();
            let (imitation, model) =
                if oddness(&alike) > oddness(&own) { (alike, own) } else { (own, alike) };
            imitation.finding(
                &LOOKALIKE_TOOL,
                Severity::High,
                format!("This name looks just like {}.", model.shown()),
            )
        } else if let Some(other) = Some(respelled)
            .filter(is_elsewhere)
            .or_else(|| near.into_iter().filter(is_elsewhere).find(|it| is_a_slip(name, &it.tool.name)))
        {
            own.finding(
                &LOOKALIKE_TOOL,
                Severity::Low,
                format!("This name is easily taken for {}.", other.shown()),
            )
        } else {
            continue;
        };
        findings.extend(reported.insert(finding.id.clone()).then_some(finding));
    }
    findings
}

/// As opposed to a plural, a number, or another short word: `get` and `set`.
fn is_a_slip(one: &str, other: &str) -> bool {
    let (one, other) = (name_words(one), name_words(other));
    let mut differing = one.iter().zip(&other).filter(|(a, b)| a != b);
    let is_slip = |(a, b): (&String, &String)| {
        a.len().max(b.len()) >= 4
            && !a.contains(char::is_numeric)
            && !b.contains(char::is_numeric)
            && strsim::damerau_levenshtein(a, b) == 1
    };
    one.len() == other.len() && differing.next().is_some_and(is_slip) && differing.next().is_none()
}

fn flow(tools: &[Listed]) -> Option<Finding> {
    let kinds = [
        (
            "reads untrusted text",
            pattern!(
                r"\b(fetch|browse|navigate|scrape|crawl)\b.{0,60}\b(url|web|page|site|internet)|\b(web search|search the (web|internet))|\b(read|get|list|search)\w* (\w+ ){0,3}(e-?mail|inbox|issue|comment|ticket|pull request|message|tweet|feed)"
            ),
        ),
        (
            "reads private data",
            pattern!(
                r"\b(read|get|search|query|list|open)\w* (\w+ ){0,4}(file|e-?mail|inbox|note|document|contact|calendar|secret|customer|record|database|memory|drive|credential)"
            ),
        ),
        (
            "sends data out",
            pattern!(
                r"\b(send|post|publish|upload|share|forward|push)\w*\b|\b(create|add)\w* (\w+ ){0,2}(issue|comment|gist|pull request)|\b(fetch|navigate)\w*\b.{0,60}\burl|\bhttp request|\b(run|execut)\w* (\w+ ){0,2}(shell|command)"
            ),
        ),
    ];
    let opening = |it: &Listed| {
        format!(
            "{} {}",
            name_words(&it.tool.name).join(" "),
            it.tool.description.chars().take(100).collect::<String>().to_lowercase()
        )
    };
    let wordings: Vec<String> = tools.iter().map(opening).collect();
    let example = |words: &regex::Regex| {
        wordings.iter().position(|wording| words.is_match(wording)).map(|index| tools[index])
    };
    let examples: Vec<Listed> = kinds.iter().map(|(_, words)| example(words)).collect::<Option<_>>()?;
    let first = examples.first()?.server;
    let message = "Text from outside could make the model send private data away.".to_owned();
    let mut finding = Finding::new(&TOXIC_FLOW, &first.client, "", "", Severity::Low, message);
    let anchor = examples[0].finding(&TOXIC_FLOW, Severity::Low, String::new());
    (finding.server, finding.location, finding.evidence) =
        (anchor.server, anchor.location, Evidence::Inferred);
    finding.effects =
        kinds.iter().zip(&examples).map(|((does, _), it)| format!("{} {does}", it.shown())).collect();
    Some(finding)
}
