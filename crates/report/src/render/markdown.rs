//! Markdown for a pull request or a job summary.
//!
//! Backslashes do not stop a forge from making links and mentions, but code does. So whatever is not a plain word is
//! written as code.

use std::fmt::{self, Write};

use toolcanary_text::{printable, shorten};

use super::details::{self, INVENTORY_COLUMNS, LONGEST_TEXT};
use super::servers;
use crate::{Finding, Report, Status};

/// Forges cap the size of a comment, and nobody reads further.
const MOST_TOLD: usize = 50;
const MOST_ROWS: usize = 200;
const LONGEST_CELL: usize = 200;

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
    report.caveat.iter().try_for_each(|caveat| writeln!(page, "\n{}", prose(caveat)))?;
    let rows = report.servers.iter().map(|it| servers::row(it, report).map(|text| prose(&text)));
    table(page, "Servers", servers::COLUMNS, rows)?;
    let rows = report.servers.iter().filter_map(|it| Some([cell(&it.name), prose(it.error.as_ref()?)]));
    table(page, "Servers not tested", ["Server", "Why"], rows)?;

    let (new, accepted): (Vec<&Finding>, Vec<&Finding>) =
        details::by_urgency(report).into_iter().partition(|finding| finding.status == Status::New);
    for finding in new.iter().take(MOST_TOLD) {
        write_finding(page, finding, report)?;
    }
    let row = |it: &&Finding| [it.severity.to_string(), code(&it.check), cell(&it.place()), code(&it.id)];
    table(page, "More findings", ["Severity", "Check", "Place", "Id"], new.iter().skip(MOST_TOLD).map(row))?;
    let rows = accepted.iter().map(|it| {
        [
            it.status.name().to_owned(),
            it.severity.to_string(),
            code(&it.check),
            cell(&it.place()),
            prose(&it.reason),
        ]
    });
    table(page, "Accepted findings", ["Status", "Severity", "Check", "Place", "Reason"], rows)?;
    list(page, "Fixed", report.fixed.iter().map(|fixed| code(fixed)))?;
    let rows = report.tools.iter().filter(|tool| tool.succeeded == 0).map(|tool| {
        let (error, hint) = (tool.error.as_deref(), tool.hint.as_deref());
        [cell(&tool.place()), cell(error.unwrap_or_default()), prose(hint.unwrap_or_default())]
    });
    table(page, "Tools not reached", ["Tool", "Commonest error", "Hint"], rows)?;
    let unprobed = report.tools.iter().filter(|tool| tool.lacks_first_round());
    let rows = unprobed.map(|tool| [cell(&tool.place()), tool.probes_sent.to_string()]);
    table(page, "Tools without their first round of probes", ["Tool", "Probes sent"], rows)?;
    let rows = report.inventory.iter().map(|it| details::inventory_row(it).map(|text| prose(&text)));
    table(page, "Inventory", INVENTORY_COLUMNS, rows)?;
    let rows = report.checklist.iter().map(|item| item.row().map(prose));
    table(page, "Checklist", details::CHECKLIST_COLUMNS, rows)?;
    list(page, "Warnings", report.warnings.iter().map(|warning| prose(warning)))
}

fn write_finding(page: &mut String, finding: &Finding, report: &Report) -> fmt::Result {
    let place = Some(cell(&finding.place())).filter(|it| !it.is_empty()).map(|it| format!(" in {it}"));
    writeln!(page, "\n### {}: {}{}\n", finding.severity, code(&finding.check), place.unwrap_or_default())?;
    writeln!(page, "{}\n", prose(&finding.message))?;
    let block = details::as_block(&details::evidence_and_handles(finding, report));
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
    for row in rows.iter().take(MOST_ROWS) {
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
    for item in items.take(MOST_ROWS) {
        writeln!(page, "- {item}")?;
    }
    left_out(page, count)
}

fn left_out(page: &mut String, count: usize) -> fmt::Result {
    match count.saturating_sub(MOST_ROWS) {
        0 => Ok(()),
        more => writeln!(page, "\nAnd {more} more, which the JSON report lists."),
    }
}

fn cell(text: &str) -> String {
    code(&shorten(text, LONGEST_CELL))
}

fn code(text: &str) -> String {
    let text = printable(&shorten(text, LONGEST_TEXT));
    let (text, ticks) = (text.trim(), "`".repeat(longest_backticks(&text) + 1));
    let pad = if ticks.len() > 1 { " " } else { "" };
    if text.is_empty() { String::new() } else { format!("{ticks}{pad}{text}{pad}{ticks}") }
}

fn longest_backticks(text: &str) -> usize {
    text.split(|character| character != '`').map(str::len).max().unwrap_or_default()
}

/// One line, in which only plain words stand outside code.
fn prose(text: &str) -> String {
    let text = shorten(text, LONGEST_TEXT);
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
