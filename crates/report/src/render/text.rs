//! The report for a terminal.

use std::collections::HashSet;
use std::fmt::{self, Write};

use serde_json::Value;

use super::Style;
use crate::{Finding, Report, Severity, printable, printable_lines, shorten};

const LONGEST_LINE: usize = 400;
const LONGEST_VALUE: usize = 200;
const LABEL_WIDTH: usize = 10;
const MOST_CALLS: usize = 12;

pub(super) fn render(report: &Report, style: Style) -> String {
    let mut page = Page { text: String::new(), style };
    // Writing to a string cannot fail.
    let _ = page.report(report);
    page.text
}

struct Page {
    text: String,
    style: Style,
}

impl Page {
    fn paint(&self, code: &str, text: impl fmt::Display) -> String {
        match self.style {
            Style::Plain => text.to_string(),
            Style::Coloured => format!("\u{1b}[{code}m{text}\u{1b}[0m"),
        }
    }

    fn report(&mut self, report: &Report) -> fmt::Result {
        let mut advised = HashSet::new();
        let mut waiting: Vec<&Finding> = report.findings.iter().collect();
        while !waiting.is_empty() {
            let first = waiting.remove(0);
            // A minor habit of the whole server is told once.
            let is_alike = |other: &mut &Finding| {
                first.severity <= Severity::Low
                    && (&other.check, other.severity) == (&first.check, first.severity)
            };
            let alike: Vec<&Finding> = waiting.extract_if(.., is_alike).collect();
            self.finding(first, advised.insert(&first.fix), &alike)?;
        }
        if !report.tools.is_empty() {
            self.tools(report)?;
        }
        for warning in &report.warnings {
            writeln!(self.text, "{}: {}", self.paint("1;33", "warning"), printable_lines(warning, 9))?;
        }
        if !report.warnings.is_empty() {
            writeln!(self.text)?;
        }
        self.summary(report)
    }

    fn finding(&mut self, finding: &Finding, first_of_its_kind: bool, alike: &[&Finding]) -> fmt::Result {
        let colour = match finding.severity {
            Severity::Critical | Severity::High => "1;31",
            Severity::Medium => "1;33",
            Severity::Low | Severity::Info => "1;36",
        };
        let label = self.paint(colour, format!("{}[{}]", finding.severity, finding.check));
        writeln!(self.text, "{label} {}", self.paint("1", place(finding)))?;
        writeln!(self.text, "  {}", printable(&shorten(&finding.message, LONGEST_LINE)))?;
        self.rows("given", &finding.setup)?;
        let left_out = finding.calls.len().saturating_sub(MOST_CALLS);
        let earlier =
            (left_out > 0).then(|| format!("({left_out} earlier calls, which the JSON report lists)"));
        let calls = finding
            .calls
            .iter()
            .skip(left_out)
            .map(|call| format!("{} {}", call.tool, abridged(&call.arguments)));
        self.rows("call", earlier.into_iter().chain(calls))?;
        self.rows("path", &finding.trail)?;
        self.rows("seen", &finding.effects)?;
        let source =
            finding.source.iter().flat_map(|it| [format!("{}:{}", it.file, it.line), it.text.clone()]);
        self.rows("source", source.filter(|row| !row.is_empty()))?;
        let repeated = if finding.confirmed { "repeated on a fresh server" } else { "not confirmed" };
        self.rows("proof", [format!("{}, {repeated}", finding.evidence.name())])?;
        self.rows("note", &finding.notes)?;
        if !finding.fix.is_empty() {
            self.rows("fix", [if first_of_its_kind { &finding.fix } else { "As above." }])?;
        }
        self.rows("replay", [&finding.replay].into_iter().filter(|line| !line.is_empty()))?;
        self.rows("also in", alike.iter().map(|other| format!("{} ({})", place(other), other.id)))?;
        writeln!(self.text)
    }

    fn rows(&mut self, label: &str, rows: impl IntoIterator<Item = impl AsRef<str>>) -> fmt::Result {
        for (index, row) in rows.into_iter().enumerate() {
            let label = format!("  {:width$}", if index == 0 { label } else { "" }, width = LABEL_WIDTH - 2);
            let row = printable_lines(&shorten(row.as_ref(), LONGEST_LINE), LABEL_WIDTH + 2);
            writeln!(self.text, "{}{row}", self.paint("2", label))?;
        }
        Ok(())
    }

    fn tools(&mut self, report: &Report) -> fmt::Result {
        let names: Vec<String> =
            report.tools.iter().map(|tool| printable(&shorten(&tool.name, 48))).collect();
        let width = names.iter().map(|name| name.chars().count()).fold("Tool".len(), usize::max);
        let heading = format!("{:width$}  Reached   Calls  Succeeded  Probes sent/planned", "Tool");
        writeln!(self.text, "{}", self.paint("1", heading))?;
        for (tool, name) in report.tools.iter().zip(names) {
            let reached =
                if tool.succeeded > 0 { "yes    ".to_owned() } else { self.paint("1;33", "no     ") };
            let (calls, succeeded, sent, planned) =
                (tool.calls, tool.succeeded, tool.probes_sent, tool.probes_planned);
            writeln!(self.text, "{name:width$}  {reached} {calls:>7} {succeeded:>10}  {sent}/{planned}")?;
            self.rows("error", tool.error.iter().map(|error| printable(&shorten(error, 160))))?;
            self.rows("hint", &tool.hint)?;
        }
        writeln!(self.text)
    }

    fn summary(&mut self, report: &Report) -> fmt::Result {
        if let Some(error) = &report.error {
            writeln!(self.text, "{}: {}", self.paint("1;31", "not tested"), printable_lines(error, 4))?;
        }
        if !report.complete {
            writeln!(
                self.text,
                "{}: the run ended early; this is what it had found.",
                self.paint("1;33", "incomplete")
            )?;
        }
        if report.tools.is_empty() && report.findings.is_empty() && report.error.is_some() {
            return Ok(());
        }
        let counts = Severity::ALL.iter().rev().filter_map(|severity| {
            let count = report.findings.iter().filter(|finding| finding.severity == *severity).count();
            (count > 0).then(|| format!("{count} {severity}"))
        });
        let counts = counts.collect::<Vec<_>>().join(", ");
        let findings =
            if counts.is_empty() { "No findings.".to_owned() } else { format!("Findings: {counts}.") };
        write!(self.text, "{}", self.paint("1", findings))?;
        if !report.tools.is_empty() {
            let (stats, reached, all) = (&report.stats, report.tools_reached(), report.tools.len());
            write!(
                self.text,
                " Reached {reached} of {all} tools with {} calls in {:.1} s",
                stats.calls, stats.seconds
            )?;
            write!(self.text, " (seed {}).", stats.seed)?;
            if reached < all {
                write!(self.text, " A tool that was not reached is untested, not clean.")?;
            }
        }
        writeln!(self.text)
    }
}

fn place(finding: &Finding) -> String {
    printable(&shorten(format!("{} {}", finding.tool, finding.argument).trim_end(), 200))
}

/// Long texts are cut, so that the other arguments stay in view.
fn abridged(value: &Value) -> Value {
    match value {
        Value::String(text) if text.chars().count() > LONGEST_VALUE => {
            format!("{} ({} characters)", shorten(text, 40), text.chars().count()).into()
        }
        Value::Array(items) => items.iter().map(abridged).collect(),
        Value::Object(fields) => fields.iter().map(|(key, field)| (key.clone(), abridged(field))).collect(),
        other => other.clone(),
    }
}
