//! The report for a terminal.

use std::collections::HashSet;
use std::fmt::{self, Write};

use toolcanary_text::{printable, printable_lines, shorten};

use super::causes::{self, Cause, are_alike};
use super::details::{self, Fault, INVENTORY_COLUMNS, Rows};
use super::{Style, behaviour, servers};
use crate::behaviour::Profiled;
use crate::changes::NEW_BEHAVIOUR;
use crate::finding::{Finding, FindingStatus, Severity};
use crate::report::Report;
use crate::sections::{ReplayOutcome, ToolReport};
use crate::wording::{count, shorten_error, some_of};

const MAX_LINE_CHARS: usize = 400;
/// An error of the whole run may take about one screen, and that of a tool two or three lines.
const MAX_FAULT_CHARS: usize = 4000;
const MAX_TOOL_ERROR_CHARS: usize = 240;
const MAX_CELL_CHARS: usize = 60;
/// Of each row of the checklist.
const MAX_RUNS_SHOWN: usize = 2;
const LABEL_WIDTH: usize = 10;
/// A summary has longer labels than a finding.
const SUMMARY_LABEL_WIDTH: usize = 13;
// The parameters of a terminal's escape sequence for colours.
const BOLD: &str = "1";
const DIM: &str = "2";
const RED: &str = "1;31";
const GREEN: &str = "1;32";
const YELLOW: &str = "1;33";
const CYAN: &str = "1;36";

pub(super) fn render(report: &Report, style: Style) -> String {
    let mut page = Page { text: String::new(), style };
    // Writing to a string cannot fail.
    let _ = page.report(report);
    page.text
}

/// The text so far.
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
        let profiled = report.profiled();
        for server in &profiled {
            writeln!(self.text, "{}", self.paint(BOLD, own_line(&behaviour::heading(server), 200)))?;
            self.profile_block(behaviour::summary(server, report))?;
            writeln!(self.text)?;
        }
        self.inventory(report)?;
        if report.replays.is_empty() {
            self.findings(report)?;
        } else {
            self.replays(report)?;
        }
        // Of many servers, the tools that were tested are only counted.
        if let ([server], false) = (profiled.as_slice(), report.is_of_many()) {
            self.behaviour(server)?;
        }
        let is_listed =
            |tool: &&ToolReport| !report.is_of_many() || tool.succeeded == 0 || tool.lacks_first_round();
        let tools: Vec<&ToolReport> = report.tools.iter().filter(is_listed).collect();
        if !tools.is_empty() && !report.is_scan() {
            self.tools(&tools)?;
        }
        self.checklist(report)?;
        for warning in &report.warnings {
            writeln!(self.text, "{}: {}", self.paint(YELLOW, "warning"), printable_lines(warning, 9))?;
        }
        if !report.warnings.is_empty() {
            writeln!(self.text)?;
        }
        self.servers(report)?;
        if let Some(caveat) = &report.caveat {
            writeln!(self.text, "{}", printable(caveat))?;
        }
        self.summary(report)
    }

    fn findings(&mut self, report: &Report) -> fmt::Result {
        let mut advised = HashSet::new();
        let (mut waiting, accepted): (Vec<Cause>, Vec<Cause>) =
            causes::group(&report.findings).into_iter().partition(|it| it.lead.status == FindingStatus::New);
        while !waiting.is_empty() {
            let mut cause = waiting.remove(0);
            // A minor finding whose cause is not known is told once for all that read the same.
            let lead = cause.lead;
            let is_alike = |other: &mut Cause| {
                lead.severity <= Severity::Low && other.lead.cause_id.is_none() && are_alike(lead, other.lead)
            };
            cause.others.extend(waiting.extract_if(.., is_alike).map(|other| other.lead));
            self.finding(&cause, report, advised.insert(&lead.fix))?;
        }
        self.settled(&accepted, &report.fixed)
    }

    /// A suite gets one line for each finding. Replaying one alone shows its evidence.
    fn replays(&mut self, report: &Report) -> fmt::Result {
        let cells = |row| details::replay_row(row).map(|cell| printable(&shorten(cell, MAX_LINE_CHARS)));
        let lines = aligned(details::REPLAY_COLUMNS, report.replays.iter().map(cells));
        writeln!(self.text, "{}", self.paint(BOLD, &lines[0]))?;
        for (replay, line) in report.replays.iter().zip(&lines[1..]) {
            let colour = match replay.outcome {
                ReplayOutcome::Reproduces => RED,
                ReplayOutcome::Fixed => GREEN,
                ReplayOutcome::Untested => YELLOW,
            };
            writeln!(self.text, "{}", self.paint(colour, line))?;
            self.why(replay.error.as_deref())?;
        }
        writeln!(self.text)
    }

    /// Why the row above was not tested, if it was not.
    fn why(&mut self, error: Option<&str>) -> fmt::Result {
        // The ellipsis takes one character, and `rows` must not cut the text again.
        self.rows("why", error.map(|error| shorten_error(error, MAX_LINE_CHARS - 1)))
    }

    fn finding(&mut self, cause: &Cause, report: &Report, first_of_its_kind: bool) -> fmt::Result {
        let finding = cause.lead;
        let colour = match finding.severity {
            Severity::Critical | Severity::High => RED,
            Severity::Medium => YELLOW,
            Severity::Low | Severity::Info => CYAN,
        };
        let label = self.paint(colour, format!("{}[{}]", finding.severity, printable(&finding.check)));
        writeln!(self.text, "{label} {}", self.paint(BOLD, place(finding)))?;
        writeln!(self.text, "  {}", printable(&shorten(&finding.message, MAX_LINE_CHARS)))?;
        self.block(details::evidence(finding, report))?;
        if !finding.fix.is_empty() {
            self.rows("fix", [if first_of_its_kind { &finding.fix } else { "As above." }])?;
        }
        if !finding.replay.is_empty() {
            self.rows("replay", [&finding.replay])?;
        }
        // A suppression needs the id, which otherwise shows in the replay line.
        if report.is_scan() || finding.check == NEW_BEHAVIOUR.id {
            self.rows("id", [&finding.id])?;
        }
        self.block(cause.places())?;
        writeln!(self.text)
    }

    /// What needs no action gets a line each.
    fn settled(&mut self, accepted: &[Cause], fixed: &[String]) -> fmt::Result {
        for cause @ Cause { lead: finding, .. } in accepted {
            let label = self.paint(DIM, finding.status.name());
            let check = printable(&finding.check);
            let id = printable(&finding.id);
            let place = printable(&shorten(&cause.place(), MAX_LINE_CHARS));
            writeln!(self.text, "{label}: {}[{check}] {place} ({id})", finding.severity)?;
            if !finding.reason.is_empty() {
                self.rows("reason", [&finding.reason])?;
            }
        }
        for finding in fixed {
            let finding = printable(&shorten(finding, MAX_LINE_CHARS));
            writeln!(self.text, "{}: {finding}", self.paint(GREEN, "fixed"))?;
        }
        if accepted.is_empty() && fixed.is_empty() { Ok(()) } else { writeln!(self.text) }
    }

    /// Each file heads its entries, since a column of paths would not fit.
    fn inventory(&mut self, report: &Report) -> fmt::Result {
        if report.inventory.is_empty() {
            return Ok(());
        }
        let [columns @ .., _file] = INVENTORY_COLUMNS;
        let rows = report.inventory.iter().map(|entry| {
            let [cells @ .., _file] = details::inventory_row(entry);
            cells.map(|cell| shorten(&printable(&cell), MAX_CELL_CHARS))
        });
        let lines = aligned(columns, rows);
        writeln!(self.text, "{}", self.paint(BOLD, format!("  {}", lines[0])))?;
        let mut last_file = None;
        for (entry, line) in report.inventory.iter().zip(&lines[1..]) {
            if last_file.replace(&entry.file) != Some(&entry.file) && !entry.file.is_empty() {
                let file = printable(&shorten(&entry.file, MAX_LINE_CHARS));
                writeln!(self.text, "{}", self.paint(DIM, format!("in {file}")))?;
            }
            writeln!(self.text, "  {line}")?;
        }
        writeln!(self.text)
    }

    fn checklist(&mut self, report: &Report) -> fmt::Result {
        if report.checklist.is_empty() {
            return Ok(());
        }
        let rows =
            report.checklist.iter().map(|it| it.row().map(|it| shorten(&printable(it), MAX_LINE_CHARS)));
        let lines = aligned(details::CHECKLIST_COLUMNS, rows);
        writeln!(self.text, "{}", self.paint(BOLD, &lines[0]))?;
        for (item, line) in report.checklist.iter().zip(&lines[1..]) {
            writeln!(self.text, "{line}")?;
            for run in item.runs.iter().take(MAX_RUNS_SHOWN) {
                self.rows("given", [format!("{:?}", run.given)])?;
                self.rows("then", run.did.iter().map(|line| printable(line)))?;
            }
            let more = item.runs.len().saturating_sub(MAX_RUNS_SHOWN);
            self.rows("more", (more > 0).then(|| format!("{}, in the other formats", count(more, "run"))))?;
        }
        writeln!(self.text)
    }

    /// Tools that do the same are told together.
    fn behaviour(&mut self, server: &Profiled) -> fmt::Result {
        let mut waiting = behaviour::by_tool(server);
        if waiting.is_empty() {
            return Ok(());
        }
        writeln!(self.text, "{}", self.paint(BOLD, "What each tool does"))?;
        while !waiting.is_empty() {
            let (first, rows) = waiting.remove(0);
            let others = waiting.extract_if(.., |(_, own)| *own == rows).map(|(name, _)| name);
            let names: Vec<&str> = [first].into_iter().chain(others).collect();
            writeln!(self.text, "{}", own_line(&some_of(&names), MAX_LINE_CHARS))?;
            self.profile_block(rows)?;
        }
        writeln!(self.text)
    }

    /// Its rows hold names, in which a line break is no layout.
    fn profile_block(&mut self, rows: Rows) -> fmt::Result {
        for (label, lines) in rows {
            self.labelled(label, lines.iter().map(|line| printable(line)), SUMMARY_LABEL_WIDTH)?;
        }
        Ok(())
    }

    fn block(&mut self, rows: Rows) -> fmt::Result {
        for (label, lines) in rows {
            self.rows(label, lines)?;
        }
        Ok(())
    }

    fn rows(&mut self, label: &str, rows: impl IntoIterator<Item = impl AsRef<str>>) -> fmt::Result {
        self.labelled(label, rows, LABEL_WIDTH)
    }

    fn labelled(
        &mut self,
        label: &str,
        rows: impl IntoIterator<Item = impl AsRef<str>>,
        width: usize,
    ) -> fmt::Result {
        for (index, row) in rows.into_iter().enumerate() {
            let label = format!("  {:width$}", if index == 0 { label } else { "" }, width = width - 2);
            let row = printable_lines(&shorten(row.as_ref(), MAX_LINE_CHARS), width + 2);
            writeln!(self.text, "{}{row}", self.paint(DIM, label))?;
        }
        Ok(())
    }

    fn servers(&mut self, report: &Report) -> fmt::Result {
        if report.servers.is_empty() {
            return Ok(());
        }
        let cells = |row| servers::row(row, report).map(|cell| shorten(&printable(&cell), MAX_CELL_CHARS));
        let lines = aligned(servers::COLUMNS, report.servers.iter().map(cells));
        writeln!(self.text, "{}", self.paint(BOLD, &lines[0]))?;
        for (server, line) in report.servers.iter().zip(&lines[1..]) {
            let line = if server.error.is_some() { &self.paint(YELLOW, line) } else { line };
            writeln!(self.text, "{line}")?;
            if !server.disabled {
                self.why(server.error.as_deref())?;
            }
        }
        writeln!(self.text)
    }

    fn tools(&mut self, tools: &[&ToolReport]) -> fmt::Result {
        let names: Vec<String> = tools.iter().map(|tool| printable(&shorten(&tool.place(), 48))).collect();
        let width = names.iter().map(|name| name.chars().count()).fold("Tool".len(), usize::max);
        let heading =
            format!("{:width$}  Reached   Calls  Succeeded  First round  Probes sent/planned", "Tool");
        writeln!(self.text, "{}", self.paint(BOLD, heading))?;
        for (tool, name) in tools.iter().zip(names) {
            let reached =
                if tool.succeeded > 0 { "yes    ".to_owned() } else { self.paint(YELLOW, "no     ") };
            let ToolReport { calls, succeeded, probes_sent: sent, probes_planned: planned, .. } = tool;
            let round = format!("{:11}", details::first_round(tool));
            let round = if tool.lacks_first_round() { self.paint(YELLOW, round) } else { round };
            let counts = format!("{calls:>7} {succeeded:>10}");
            writeln!(self.text, "{name:width$}  {reached} {counts}  {round}  {sent}/{planned}")?;
            let error = tool.error.as_ref().map(|it| shorten_error(&printable(it), MAX_TOOL_ERROR_CHARS));
            self.rows("error", error)?;
            self.rows("hint", &tool.hint)?;
        }
        writeln!(self.text)
    }

    fn summary(&mut self, report: &Report) -> fmt::Result {
        if report.is_replay() && report.replays.is_empty() {
            writeln!(self.text, "ran: {}", printable(&report.target.command.join(" ")))?;
        }
        for (label, text) in details::faults(report) {
            let colour = if label == Fault::Incomplete { YELLOW } else { RED };
            let text = printable_lines(&shorten_error(text, MAX_FAULT_CHARS), 4);
            writeln!(self.text, "{}: {text}", self.paint(colour, label))?;
        }
        if report.tools.is_empty() && report.stats.probes == 0 && report.has_no_result() {
            return Ok(());
        }
        let verdict = self.paint(BOLD, details::verdict(report));
        writeln!(self.text, "{}", [vec![verdict], details::extent(report)].concat().join(" "))
    }
}

/// The heading and then each row, with the columns padded.
fn aligned<const N: usize>(heading: [&str; N], rows: impl Iterator<Item = [String; N]>) -> Vec<String> {
    let rows: Vec<_> = [heading.map(str::to_owned)].into_iter().chain(rows).collect();
    let widths: [usize; N] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0));
    let padded = |row: &[String; N]| -> String {
        row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  ")).collect()
    };
    rows.iter().map(|row| padded(row).trim_end().to_owned()).collect()
}

fn place(finding: &Finding) -> String {
    printable(&shorten(&finding.place(), 200))
}

/// A target's text as a whole line, which no CI runner takes for a command.
fn own_line(text: &str, max_chars: usize) -> String {
    printable_lines(&printable(&shorten(text, max_chars)), 0)
}
