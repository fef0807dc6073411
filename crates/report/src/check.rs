//! The description of a check, and its manual page.

/// What users are told about a check.
#[derive(Debug)]
pub struct CheckInfo {
    /// Public, and never changed.
    pub id: &'static str,
    pub cwe: &'static [u32],
    pub summary: &'static str,
    /// What must be observed for it to report a finding.
    pub evidence: &'static str,
    /// Which runtimes it sees.
    pub sees: &'static str,
    pub fix: &'static str,
}

impl CheckInfo {
    /// Its manual page, in Markdown.
    pub fn page(&self) -> String {
        let Self { id, summary, evidence, sees, fix, .. } = self;
        let sections = [("Evidence", evidence), ("Runtimes", sees), ("Fix", fix)];
        let sections = sections.map(|(heading, text)| format!("\n## {heading}\n\n{}\n", wrap(text)));
        let weaknesses: Vec<String> = self.cwe.iter().map(|number| format!("CWE-{number}")).collect();
        format!("# {id} ({})\n\n{}\n{}", weaknesses.join(", "), wrap(summary), sections.concat())
    }
}

fn wrap(text: &str) -> String {
    const WIDTH: usize = 100;
    let mut lines: Vec<String> = Vec::new();
    for word in text.split_whitespace() {
        match lines.last_mut().filter(|line| line.len() + word.len() < WIDTH) {
            Some(line) => *line = format!("{line} {word}"),
            None => lines.push(word.to_owned()),
        }
    }
    lines.join("\n")
}
