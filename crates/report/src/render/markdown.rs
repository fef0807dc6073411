//! Markdown for a pull request or a job summary.
//!
//! Backslashes do not stop a forge from making links and mentions, but code does. So whatever is not a plain
//! word is written as code.

use std::fmt::{self, Write};

use toolcanary_text::{printable, shorten};

use super::causes::{self, Cause};
use super::details::{self, INVENTORY_COLUMNS, MAX_TEXT_CHARS};
use super::{behaviour, servers};
use crate::finding::FindingStatus;
use crate::report::Report;
use crate::wording::shorten_error;

/// Forges cap the size of a comment, and nobody reads further.
const MAX_FULL_FINDINGS: usize = 50;
const MAX_ROWS: usize = 200;
const MAX_CELL_CHARS: usize = 200;

pub(super) fn render(report: &Report) -> String {
    let mut page = String::new();
    // Writing to a string cannot fail.
    let _ = write_report(&mut page, report);
    page
}

fn write_report(page: &mut String, report: &Report) -> fmt::Result {
    let heading = format!("{} {}", prose(&details::title(report)), code(&details::subject(report)));
    writeln!(page, "## {}\n", heading.trim_end())?;
    for (label, text) in details::faults(report) {
        writeln!(page, "> **{label}:** {}\n", prose(text))?;
    }
    let verdict = (!report.has_no_result()).then(|| format!("**{}**", details::verdict(report)));
    writeln!(page, "{}", verdict.into_iter().chain(details::extent(report)).collect::<Vec<_>>().join(" "))?;
    if let Some(caveat) = &report.caveat {
        writeln!(page, "\n{}", prose(caveat))?;
    }
    for server in report.profiled().iter().take(MAX_ROWS) {
        writeln!(page, "\n### {}\n", cell(&behaviour::heading(server)))?;
        for (label, lines) in behaviour::summary(server, report) {
            writeln!(page, "- **{label}:** {}", prose(&lines.join("; ")))?;
        }
    }
    let rows = report.servers.iter().map(|it| servers::row(it, report).map(|text| prose(&text)));
    table(page, "Servers", servers::COLUMNS, rows)?;
    let rows = report.servers.iter().filter_map(|it| Some([cell(&it.name), prose(it.error.as_ref()?)]));
    table(page, "Servers not tested", ["Server", "Why"], rows)?;
    let rows = report.replays.iter().map(|it| details::replay_row(it).map(prose));
    table(page, "Replayed findings", details::REPLAY_COLUMNS, rows)?;
    let rows = report.replays.iter().filter_map(|it| Some([cell(&it.source), prose(it.error.as_ref()?)]));
    table(page, "Findings not tested", ["From", "Why"], rows)?;

    let (new, accepted): (Vec<Cause>, Vec<Cause>) =
        causes::by_urgency(report).into_iter().partition(|cause| cause.lead.status == FindingStatus::New);
    for cause in new.iter().take(MAX_FULL_FINDINGS) {
        write_finding(page, cause, report)?;
    }
    let row = |it: &Cause| {
        [it.lead.severity.to_string(), code(&it.lead.check), cell(&it.place()), code(&it.lead.id)]
    };
    let rows = new.iter().skip(MAX_FULL_FINDINGS).map(row);
    table(page, "More findings", ["Severity", "Check", "Place", "Id"], rows)?;
    let rows = accepted.iter().map(|it| {
        let [severity, check, place, _] = row(it);
        [it.lead.status.name().to_owned(), severity, check, place, prose(&it.lead.reason)]
    });
    table(page, "Accepted findings", ["Status", "Severity", "Check", "Place", "Reason"], rows)?;
    list(page, "Fixed", report.fixed.iter().map(|fixed| code(fixed)))?;
    let rows = report.tools.iter().filter(|tool| tool.succeeded == 0).map(|tool| {
        let error = shorten_error(tool.error.as_deref().unwrap_or_default(), MAX_CELL_CHARS);
        [cell(&tool.place()), code(&error), prose(tool.hint.as_deref().unwrap_or_default())]
    });
    table(page, "Tools not reached", ["Tool", "Commonest error", "Hint"], rows)?;
    let unprobed = report.tools.iter().filter(|tool| tool.lacks_first_round());
    let rows = unprobed.map(|tool| [cell(&tool.place()), tool.probes_sent.to_string()]);
    table(page, "Tools without their first round of probes", ["Tool", "Probes sent"], rows)?;
    let rows = report.inventory.iter().map(|it| details::inventory_row(it).map(|text| prose(&text)));
    table(page, "Inventory", INVENTORY_COLUMNS, rows)?;
    let rows = report.checklist.iter().map(|item| item.row().map(prose));
    table(page, "Checklist", details::CHECKLIST_COLUMNS, rows)?;
    let rows = details::run_rows(report).map(|row| row.map(|text| prose(&text)));
    table(page, "Runs", details::RUN_COLUMNS, rows)?;
    list(page, "Warnings", report.warnings.iter().map(|warning| prose(warning)))
}

fn write_finding(page: &mut String, cause: &Cause, report: &Report) -> fmt::Result {
    let finding = cause.lead;
    let place = cell(&finding.place());
    let within = if place.is_empty() { "" } else { " in " };
    writeln!(page, "\n### {}: {}{within}{place}\n", finding.severity, code(&finding.check))?;
    writeln!(page, "{}\n", prose(&finding.message))?;
    let block = details::as_block(&cause.rows(report));
    let fence = "`".repeat((longest_backticks(&block) + 1).max(3));
    writeln!(page, "{fence}text\n{block}\n{fence}")?;
    if !finding.fix.is_empty() {
        writeln!(page, "\n**Fix:** {}", prose(&finding.fix))?;
    }
    Ok(())
}

fn table<const N: usize>(
    page: &mut String,
    heading: &str,
    columns: [&str; N],
    rows: impl Iterator<Item = [String; N]>,
) -> fmt::Result {
    let rows: Vec<_> = rows.collect();
    if rows.is_empty() {
        return Ok(());
    }
    writeln!(page, "\n### {heading}\n\n| {} |\n{}|", columns.join(" | "), "|---".repeat(N))?;
    for row in rows.iter().take(MAX_ROWS) {
        // A bar ends a cell even inside code.
        writeln!(page, "| {} |", row.each_ref().map(|cell| cell.replace('|', "\\|")).join(" | "))?;
    }
    left_out(page, rows.len())
}

fn list(page: &mut String, heading: &str, items: impl ExactSizeIterator<Item = String>) -> fmt::Result {
    let count = items.len();
    if count > 0 {
        writeln!(page, "\n### {heading}\n")?;
    }
    for item in items.take(MAX_ROWS) {
        writeln!(page, "- {item}")?;
    }
    left_out(page, count)
}

fn left_out(page: &mut String, count: usize) -> fmt::Result {
    match count.saturating_sub(MAX_ROWS) {
        0 => Ok(()),
        more => writeln!(page, "\nAnd {more} more, which the JSON report lists."),
    }
}

fn cell(text: &str) -> String {
    code(&shorten(text, MAX_CELL_CHARS))
}

fn code(text: &str) -> String {
    let text = printable(&shorten(text, MAX_TEXT_CHARS));
    let (text, ticks) = (text.trim(), "`".repeat(longest_backticks(&text) + 1));
    let pad = if ticks.len() > 1 { " " } else { "" };
    if text.is_empty() { String::new() } else { format!("{ticks}{pad}{text}{pad}{ticks}") }
}

fn longest_backticks(text: &str) -> usize {
    text.split(|character| character != '`').map(str::len).max().unwrap_or_default()
}

/// One line, in which only plain words stand outside code.
fn prose(text: &str) -> String {
    let text = shorten(text, MAX_TEXT_CHARS);
    let words = text.split([' ', '\n']).filter(|word| !word.is_empty());
    let words: Vec<(bool, &str)> =
        words.enumerate().map(|(index, word)| (is_plain(word, index == 0), word)).collect();
    let runs = words.chunk_by(|left, right| left.0 == right.0).map(|run| {
        let joined = run.iter().map(|(_, word)| *word).collect::<Vec<_>>().join(" ");
        if run[0].0 { joined } else { code(&joined) }
    });
    runs.collect::<Vec<_>>().join(" ")
}

fn is_plain(word: &str, starts_line: bool) -> bool {
    let core = word.trim_start_matches(['(', '"']).trim_end_matches([')', '"', ',', '.', ';', ':', '?']);
    let is_word =
        core.split(['-', '\'']).all(|it| !it.is_empty() && it.chars().all(|c| c.is_ascii_alphabetic()));
    // `1.` would start a list, a long number may name a commit, and `www.` may start a link.
    let is_number = (1..7).contains(&core.len()) && core.chars().all(|c| c.is_ascii_digit());
    is_word && core != "www" || is_number && (!starts_line || core == word)
}
