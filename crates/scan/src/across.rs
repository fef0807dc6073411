//! The checks that compare the tools of several servers.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::Range;

use toolcanary_protocol::Tool;
use toolcanary_report::{CheckInfo, Evidence, Finding, Severity};
use toolcanary_text::{name_words, pattern};

use crate::server::Server;

const TOGETHER: &str = "Any. `scan` compares the servers of one client, and those that were named together.";

pub(crate) static SHADOWED_TOOL: CheckInfo = CheckInfo {
    id: "shadowed-tool",
    cwe: &[706],
    summary: "Two tools that reach one model have the same name.",
    evidence: "The name stands in two servers' lists, or twice in one. It is low, since most clients add the \
        server's name.",
    sees: TOGETHER,
    fix: "Turn one of them off, or check that your client tells them apart.",
};

pub(crate) static LOOKALIKE_TOOL: CheckInfo = CheckInfo {
    id: "lookalike-tool",
    cwe: &[1007],
    summary: "A tool's name can be taken for that of another server's tool.",
    evidence: "The two names look the same by Unicode's table of confusable characters, which is high. It is \
        low where they differ only in case and separators, or by one slip of the keyboard.",
    sees: TOGETHER,
    fix: "Find out which came later, and why. A name made to look like another is meant to catch its calls.",
};

pub(crate) static TOXIC_FLOW: CheckInfo = CheckInfo {
    id: "toxic-flow",
    cwe: &[1427],
    summary: "One model can read untrusted text, read private data, and send data out.",
    evidence: "By their names and descriptions, the tools that reach one model include all three kinds. Text \
        from the first can then tell the model to use the other two. This is an opinion, and so is low.",
    sees: TOGETHER,
    fix: "Keep one of the three out of the session, or have the client ask before anything is sent out.",
};

/// The lengths of the names that are compared for typos. Short names are often one letter apart by chance,
/// and the work on a name grows with the square of its length.
const TYPO_NAME_LENGTHS: Range<usize> = 8..80;
/// Shorter words that are one letter apart, such as `get` and `set`, are different words.
const MIN_TYPO_WORD: usize = 4;
/// How many characters of a description are taken to say what its tool is for.
const OPENING_LENGTH: usize = 100;

/// A tool, with its server and its index in that server's list.
#[derive(Clone, Copy)]
struct Listed<'a> {
    server: &'a Server,
    index: usize,
    tool: &'a Tool,
}

pub(crate) fn judge(servers: &[Server]) -> Vec<Finding> {
    let mut by_client: BTreeMap<&str, Vec<Listed>> = BTreeMap::new();
    for server in servers.iter().filter(|server| !server.is_disabled) {
        for (index, tool) in server.tools.iter().flatten().enumerate() {
            if !tool.name.starts_with("prompt:") && !tool.name.starts_with("resource:") {
                by_client.entry(&server.client).or_default().push(Listed { server, index, tool });
            }
        }
    }
    by_client.values().flat_map(|tools| name_clashes(tools).into_iter().chain(toxic_flow(tools))).collect()
}

impl Listed<'_> {
    fn finding(&self, check: &CheckInfo, severity: Severity, message: String) -> Finding {
        let line = self.server.line_of_tool(self.index);
        self.server.finding(check, &self.tool.name, "", severity, message, line)
    }

    fn shown(&self) -> String {
        format!("{} of {}", self.tool.name, self.server.name)
    }
}

/// Finds names that are the same or alike. Each is looked up by its forms, so the time is linear.
fn name_clashes(tools: &[Listed]) -> Vec<Finding> {
    // For each form of a name, the first tool that has it.
    let mut by_name = HashMap::new();
    let [mut by_skeleton, mut by_letters, mut by_shortening]: [HashMap<String, &Listed>; 3] =
        Default::default();
    let mut findings = Vec::new();
    for own in tools {
        let name = own.tool.name.as_str();
        let skeleton = unicode_security::skeleton(name).filter(|it| it.is_alphanumeric() || it.is_ascii());
        let letters = name.to_lowercase().replace(['_', '-', '.', ' '], "");
        let same = *by_name.entry(name).or_insert(own);
        let alike = *by_skeleton.entry(skeleton.collect()).or_insert(own);
        let mut near = vec![*by_letters.entry(letters.clone()).or_insert(own)];
        if letters.is_ascii() && TYPO_NAME_LENGTHS.contains(&letters.len()) {
            for cut in 0..=letters.len() {
                let shortened = [&letters[..cut], letters.get(cut + 1..).unwrap_or("")].concat();
                let other = *by_shortening.entry(shortened).or_insert(own);
                if !std::ptr::eq(other.server, own.server) && is_typo(name, &other.tool.name) {
                    near.push(other);
                }
            }
        }
        if !std::ptr::eq(same, own) {
            let message = format!("{} has a tool of this name too.", same.server.name);
            findings.push(own.finding(&SHADOWED_TOOL, Severity::Low, message));
        } else if !std::ptr::eq(alike, own) {
            // The one with more unusual letters is the imitation.
            let unusual = |it: &Listed| it.tool.name.chars().filter(|it| !it.is_ascii_lowercase()).count();
            let (imitation, original) =
                if unusual(alike) > unusual(own) { (alike, own) } else { (own, alike) };
            let message = format!("This name looks just like {}.", original.shown());
            findings.push(imitation.finding(&LOOKALIKE_TOOL, Severity::High, message));
        } else if let Some(other) = near.iter().find(|other| !std::ptr::eq(other.server, own.server)) {
            let message = format!("This name is easily taken for {}.", other.shown());
            findings.push(own.finding(&LOOKALIKE_TOOL, Severity::Low, message));
        }
    }
    let mut ids = HashSet::new();
    findings.retain(|finding| ids.insert(finding.id.clone()));
    findings
}

/// Whether two names differ by one slip of the keyboard, and not by a plural, a number or another short word.
fn is_typo(one: &str, other: &str) -> bool {
    let (one, other) = (name_words(one), name_words(other));
    let mut differing = one.iter().zip(&other).filter(|(a, b)| a != b);
    let is_slip = |(a, b): (&String, &String)| {
        a.len().max(b.len()) >= MIN_TYPO_WORD
            && !a.contains(char::is_numeric)
            && !b.contains(char::is_numeric)
            && strsim::damerau_levenshtein(a, b) == 1
    };
    one.len() == other.len() && differing.next().is_some_and(is_slip) && differing.next().is_none()
}

fn toxic_flow(tools: &[Listed]) -> Option<Finding> {
    let reads_untrusted = pattern!(
        r"\b(fetch|browse|navigate|scrape|crawl)\b.{0,60}\b(url|web|page|site|internet)",
        r"|\b(web search|search the (web|internet))|\b(read|get|list|search)\w* (\w+ ){0,3}",
        r"(e-?mail|inbox|issue|comment|ticket|pull request|message|tweet|feed)"
    );
    let reads_private = pattern!(
        r"\b(read|get|search|query|list|open)\w* (\w+ ){0,4}(file|e-?mail|inbox|note|document|contact",
        r"|calendar|secret|customer|record|database|memory|drive|credential)"
    );
    let sends = pattern!(
        r"\b(send|post|publish|upload|share|forward|push)\w*\b",
        r"|\b(create|add)\w* (\w+ ){0,2}(issue|comment|gist|pull request)",
        r"|\b(fetch|navigate)\w*\b.{0,60}\burl|\bhttp request|\b(run|execut)\w* (\w+ ){0,2}(shell|command)"
    );
    let wording = |it: &Listed| {
        let opening: String = it.tool.description.chars().take(OPENING_LENGTH).collect();
        format!("{} {}", name_words(&it.tool.name).join(" "), opening.to_lowercase())
    };
    let wordings: Vec<String> = tools.iter().map(wording).collect();
    let first = |words: &regex::Regex| Some(tools[wordings.iter().position(|it| words.is_match(it))?]);
    let source = first(reads_untrusted)?;
    let message = "Text from outside could make the model send private data away.".to_owned();
    Some(Finding {
        server: source.server.name.clone(),
        location: source.server.location(source.server.line_of_tool(source.index)),
        evidence: Evidence::Inferred,
        effects: vec![
            format!("{} reads untrusted text", source.shown()),
            format!("{} reads private data", first(reads_private)?.shown()),
            format!("{} sends data out", first(sends)?.shown()),
        ],
        ..Finding::new(&TOXIC_FLOW, &source.server.client, "", "", Severity::Low, message)
    })
}
