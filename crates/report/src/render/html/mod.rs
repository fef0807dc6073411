//! One page that needs nothing else, runs nothing and fetches nothing.

mod chain;
mod chart;

use std::fmt::{self, Write};

use base64::prelude::{BASE64_STANDARD, Engine};
use sha2::{Digest, Sha256};

use super::causes::{self, Cause};
use super::details::{self, INVENTORY_COLUMNS, Rows};
use super::markup::{line, lines};
use super::{behaviour, servers};
use crate::check::CheckInfo;
use crate::finding::{FindingStatus, Severity};
use crate::report::Report;
use crate::sections::ToolReport;

const STYLE: &str = include_str!("page.css");

pub(super) fn render(report: &Report, checks: &[&CheckInfo]) -> String {
    let mut page = Page { html: String::new(), report, checks };
    // Writing to a string cannot fail.
    let _ = page.document();
    page.html
}

/// A page as far as its `<body>`.
pub(super) fn page_start(title: &str) -> String {
    // A browser hashes the style after it has made line ends uniform.
    let style = STYLE.replace('\r', "");
    let hash = BASE64_STANDARD.encode(Sha256::digest(&style));
    let policy =
        format!("default-src 'none'; style-src 'sha256-{hash}'; base-uri 'none'; form-action 'none'");
    let title = line(title);
    format!(
        "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n\
         <meta http-equiv=\"Content-Security-Policy\" content=\"{policy}\">\n\
         <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
         <title>{title}</title>\n<style>{style}</style>\n</head>\n<body>\n"
    )
}

/// A page from its `</main>` on.
pub(super) fn page_end() -> String {
    format!("</main>\n<footer>toolcanary {}</footer>\n</body>\n</html>\n", env!("CARGO_PKG_VERSION"))
}

/// The cells are markup already. A table without rows is left out.
pub(super) fn table<const N: usize>(columns: [&str; N], rows: impl Iterator<Item = [String; N]>) -> String {
    let rows: String = rows.map(|row| format!("<tr><td>{}</td></tr>\n", row.join("</td><td>"))).collect();
    if rows.is_empty() {
        return rows;
    }
    format!(
        "<div class=\"panel table\"><table>\n<thead><tr><th>{}</th></tr></thead>\n<tbody>\n{rows}</tbody>\n</table></div>\n",
        columns.join("</th><th>")
    )
}

/// A part of a profile, as a list of its labels and their lines.
fn definitions(rows: Rows) -> String {
    let row = |(label, texts): (&str, Vec<String>)| {
        let texts: String = texts.iter().map(|text| format!("<dd>{}</dd>", line(text))).collect();
        format!("<dt>{label}</dt>{texts}")
    };
    format!(r#"<dl class="behaviour">{}</dl>"#, rows.into_iter().map(row).collect::<String>())
}

/// The page so far, and what it is made from.
struct Page<'a> {
    html: String,
    report: &'a Report,
    checks: &'a [&'a CheckInfo],
}

impl Page<'_> {
    fn document(&mut self) -> fmt::Result {
        let report = self.report;
        self.html = page_start(&format!("{} {}", details::title(report), details::subject(report)));
        self.header()?;
        writeln!(self.html, "<main>")?;
        self.summary()?;
        let profiled = report.profiled();
        for server in &profiled {
            let (heading, rows) =
                (line(&behaviour::heading(server)), definitions(behaviour::summary(server, report)));
            writeln!(self.html, "<section class=\"panel profile\">\n<h2>{heading}</h2>\n{rows}</section>")?;
        }
        self.servers()?;
        let rows = report.replays.iter().map(|it| details::replay_row(it).map(line));
        self.table("Replayed findings", details::REPLAY_COLUMNS, rows)?;
        let rows = report.replays.iter().filter_map(|it| Some([line(&it.source), lines(it.error.as_ref()?)]));
        self.table("Findings not tested", ["From", "Why"], rows)?;
        let (new, accepted): (Vec<Cause>, Vec<Cause>) =
            causes::by_urgency(report).into_iter().partition(|cause| cause.lead.status == FindingStatus::New);
        self.findings("Findings", &new)?;
        self.findings("Accepted findings", &accepted)?;
        self.list("Fixed", &report.fixed)?;
        self.unreached()?;
        for server in &profiled {
            let rows = behaviour::by_tool(server).into_iter();
            let rows = rows.map(|(name, rows)| [format!("<code>{}</code>", line(name)), definitions(rows)]);
            let of =
                if server.server.is_empty() { String::new() } else { format!(" of {}", line(server.server)) };
            self.table(&format!("What each tool{of} does"), ["Tool", "Behaviour"], rows)?;
        }
        if let Some(chart) = chart::draw(&report.stats.timeline) {
            writeln!(self.html, "<h2>Coverage over time</h2>\n<div class=\"panel figure\">{chart}</div>")?;
        }
        self.reached()?;
        let entries = report.inventory.iter().map(|entry| details::inventory_row(entry).map(|it| line(&it)));
        self.table("Inventory", INVENTORY_COLUMNS, entries)?;
        let items = report.checklist.iter().map(|item| item.row().map(line));
        self.table("Checklist", details::CHECKLIST_COLUMNS, items)?;
        self.table(
            "Runs",
            details::RUN_COLUMNS,
            details::run_rows(report).map(|row| row.map(|it| line(&it))),
        )?;
        self.list("Warnings", &report.warnings)?;
        self.html.write_str(&page_end())
    }

    fn header(&mut self) -> fmt::Result {
        let target = &self.report.target;
        let subject = details::subject(self.report);
        writeln!(self.html, "<header>\n<p class=\"brand\">{}</p>", line(&details::title(self.report)))?;
        // A scan's subject is a few paths, which make a poor heading.
        let is_scan = self.report.is_scan();
        let heading = match subject.as_str() {
            _ if is_scan => "Servers, tools and skills",
            "" => "Report",
            name => name,
        };
        writeln!(self.html, "<h1>{}</h1>", line(heading))?;
        let paths = (is_scan && !target.name.is_empty()).then(|| format!("in {}", target.name));
        let revision = (!target.revision.is_empty()).then(|| format!("MCP {}", target.revision));
        let facts =
            [paths, Some(target.command.join(" ")), target.url.clone(), revision].into_iter().flatten();
        for fact in facts.filter(|fact| !fact.is_empty() && fact != heading) {
            writeln!(self.html, "<code>{}</code>", line(&fact))?;
        }
        writeln!(self.html, "</header>")
    }

    fn summary(&mut self) -> fmt::Result {
        let report = self.report;
        for (label, text) in details::faults(report) {
            writeln!(self.html, r#"<p class="fault"><strong>{label}:</strong> {}</p>"#, lines(text))?;
        }
        // A row of zeros would look like a clean result.
        if report.has_no_result() {
            return writeln!(self.html, "<p>{}</p>", details::reach(report).join(" "));
        }
        writeln!(self.html, r#"<ul class="tiles">"#)?;
        for severity in Severity::ALL.into_iter().rev() {
            let count = details::new_findings(report, severity);
            let class = if count > 0 { severity.name() } else { "none" };
            writeln!(self.html, r#"<li class="panel {class}"><strong>{count}</strong> {severity}</li>"#)?;
        }
        let verdict = details::verdict(report);
        let extent = details::extent(report).join(" ");
        writeln!(self.html, "</ul>\n<p><strong>{verdict}</strong> {extent}</p>")
    }

    fn servers(&mut self) -> fmt::Result {
        let report = self.report;
        if let Some(caveat) = &report.caveat {
            writeln!(self.html, "<p>{}</p>", line(caveat))?;
        }
        let rows = report.servers.iter().map(|server| {
            let mut row = servers::row(server, report).map(|cell| line(&cell));
            if let Some(digest) = &server.digest {
                let title = line(&format!("{digest} of {}", server.digest_of.join(", ")));
                row[2] = format!(r#"<code title="{title}">{}</code>"#, row[2]);
            }
            if server.error.is_some() && !server.disabled {
                row[6] = format!(r#"<strong class="untested">{}</strong>"#, row[6]);
            }
            row
        });
        self.table("Servers", servers::COLUMNS, rows)?;
        let rows = report.servers.iter().filter_map(|it| {
            Some([line(&it.name), format!("<code>{}</code>", line(&it.launch)), lines(it.error.as_ref()?)])
        });
        self.table("Servers not tested", ["Server", "Launch", "Why"], rows)
    }

    fn findings(&mut self, heading: &str, findings: &[Cause]) -> fmt::Result {
        if !findings.is_empty() {
            writeln!(self.html, "<h2>{heading}</h2>")?;
        }
        findings.iter().try_for_each(|finding| self.finding(finding))
    }

    fn finding(&mut self, cause: &Cause) -> fmt::Result {
        let finding = cause.lead;
        let severity = finding.severity;
        let is_new = finding.status == FindingStatus::New;
        let open = if is_new && severity >= Severity::Medium { " open" } else { "" };
        let weaknesses = finding.cwe.iter().map(|number| format!("CWE-{number}"));
        let tags: Vec<String> =
            weaknesses.chain((!is_new).then(|| finding.status.name().to_owned())).collect();
        writeln!(self.html, r#"<details class="panel finding {severity}"{open}>"#)?;
        write!(self.html, r#"<summary><span class="badge">{severity}</span> "#)?;
        let place = line(&cause.place());
        write!(self.html, "<strong>{}</strong> <code>{place}</code> ", line(&finding.check))?;
        writeln!(self.html, "<small>{}</small></summary>", tags.join(" · "))?;
        writeln!(self.html, "<p>{}</p>", line(&finding.message))?;
        if let Some(graph) = chain::draw(finding) {
            writeln!(self.html, r#"<div class="figure">{graph}</div>"#)?;
        }
        writeln!(self.html, "<dl>")?;
        for (label, texts) in cause.rows(self.report) {
            let class = if ["path", "proof", "note", "reason"].contains(&label) { "words" } else { "code" };
            writeln!(self.html, "<dt>{label}</dt>")?;
            for text in texts {
                writeln!(self.html, r#"<dd class="{class}">{}</dd>"#, lines(&text))?;
            }
        }
        if let Some(check) = details::check_of(finding, self.checks) {
            writeln!(self.html, "<dt>check</dt>\n<dd>{}</dd>", line(check.summary))?;
        }
        writeln!(self.html, "</dl>")?;
        if !finding.fix.is_empty() {
            writeln!(self.html, r#"<p class="fix"><strong>Fix.</strong> {}</p>"#, line(&finding.fix))?;
        }
        writeln!(self.html, "</details>")
    }

    fn unreached(&mut self) -> fmt::Result {
        let rows = self.report.tools.iter().filter(|tool| tool.succeeded == 0).map(|tool| {
            let [error, hint] =
                [&tool.error, &tool.hint].map(|text| lines(text.as_deref().unwrap_or_default()));
            [format!("<code>{}</code>", line(&tool.place())), tool.calls.to_string(), error, hint]
        });
        self.table("Tools not reached", ["Tool", "Calls", "Commonest error", "Hint"], rows)
    }

    fn reached(&mut self) -> fmt::Result {
        let rows = self.report.tools.iter().filter(|tool| tool.succeeded > 0).map(|tool| {
            let ToolReport { calls, succeeded, probes_sent: sent, probes_planned: planned, .. } = tool;
            let probes = format!(r#"<meter value="{sent}" max="{planned}"></meter> {sent} of {planned}"#);
            let name = format!("<code>{}</code>", line(&tool.place()));
            [name, calls.to_string(), succeeded.to_string(), details::first_round(tool).to_owned(), probes]
        });
        self.table("Tools reached", ["Tool", "Calls", "Succeeded", "First round", "Probes sent"], rows)
    }

    /// The cells are markup.
    fn table<const N: usize>(
        &mut self,
        heading: &str,
        columns: [&str; N],
        rows: impl Iterator<Item = [String; N]>,
    ) -> fmt::Result {
        let table = table(columns, rows);
        if table.is_empty() { Ok(()) } else { write!(self.html, "<h2>{heading}</h2>\n{table}") }
    }

    fn list(&mut self, heading: &str, items: &[String]) -> fmt::Result {
        if items.is_empty() {
            return Ok(());
        }
        let items: String = items.iter().map(|item| format!("<li>{}</li>\n", lines(item))).collect();
        writeln!(self.html, "<h2>{heading}</h2>\n<ul class=\"panel notes\">\n{items}</ul>")
    }
}
