//! A guard's history, for a terminal or as a page.

use toolcanary_text::{printable, printable_json, shorten};

use super::html::{page_end, page_start, table};
use super::markup::{line, lines};
use crate::history::{History, ServerDay, tally};

const MAX_PASSAGE_CHARS: usize = 400;

impl History {
    pub fn to_text(&self) -> String {
        let mut rows = Vec::new();
        for (day, servers) in &self.days {
            rows.push(format!("{day} (UTC)"));
            for (server, did) in servers {
                rows.push(format!("  {}: {}", name_of(server), did.summary()));
                rows.extend(text_rows(did).into_iter().map(|row| format!("    {row}")));
            }
        }
        rows.iter().map(|row| printable(row) + "\n").collect()
    }

    pub fn to_json(&self) -> String {
        printable_json(self)
    }

    pub fn to_html(&self) -> String {
        let mut html = page_start("toolcanary guard history");
        html += "<header>\n<p class=\"brand\">toolcanary guard</p>\n<h1>History</h1>\n</header>\n<main>\n";
        for (day, servers) in &self.days {
            html += &format!("<h2>{} (UTC)</h2>\n", line(day));
            for (server, did) in servers {
                html += &format!("<h3>{}: {}</h3>\n", line(name_of(server)), did.summary());
                html += &table(
                    ["Tool", "Calls"],
                    did.called.iter().map(|(tool, it)| [line(tool), it.to_string()]),
                );
                html +=
                    &table(["Sent to", "By"], did.sent.iter().map(|(to, by)| [line(to), line(&tally(by))]));
                let stops = did.stops.iter().map(|it| {
                    [
                        line(&it.time),
                        it.outcome.name().to_owned(),
                        line(&it.subject()),
                        line(&it.reason),
                        it.remedy.as_ref().map_or_else(
                            || lines(&it.passage),
                            |it| format!("To allow it: <code>{}</code>", line(it)),
                        ),
                    ]
                });
                html += &table(["Time", "Outcome", "About", "Why", "Passage"], stops);
            }
        }
        html + &page_end()
    }
}

fn text_rows(did: &ServerDay) -> Vec<String> {
    let mut rows = Vec::new();
    if !did.called.is_empty() {
        rows.push(format!("called   {}", tally(&did.called)));
    }
    rows.extend(did.sent.iter().map(|(to, by)| format!("sent to  {to} ({})", tally(by))));
    for stop in &did.stops {
        let why = if stop.reason.is_empty() { String::new() } else { format!(": {}", stop.reason) };
        rows.push(format!("{} {} {}{why}", stop.time, stop.outcome.name(), stop.subject()));
        rows.extend(stop.remedy.iter().map(|command| format!("         To allow it: {command}")));
        let passage = shorten(&stop.passage, MAX_PASSAGE_CHARS);
        rows.extend(
            passage.lines().filter(|it| !it.trim().is_empty()).map(|it| format!("         > {}", it.trim())),
        );
    }
    rows
}

fn name_of(server: &str) -> &str {
    if server.is_empty() { "A server without a name" } else { server }
}
