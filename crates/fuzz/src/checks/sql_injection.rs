use std::collections::HashSet;

use super::prelude::*;
use crate::input::Probe;
use crate::input::marker::without_markers;
use crate::observation::{Observation, Run};

const INFO: CheckInfo = CheckInfo {
    id: "sql-injection",
    cwe: &[89],
    summary: "An argument changes the structure of a SQL statement.",
    evidence: "Two texts with the same characters were told apart as only a SQL parser would: one restored \
        the benign reply while its broken twin failed, or a true and a false condition gave different rows, \
        and did so again. Or the driver was given a statement with the text outside any quotes. An argument \
        that says it takes SQL is reported at info.",
    sees: "Any runtime by the replies. Python and Node also by the statement that a common driver is given.",
    fix: "Pass values as parameters of the statement. A table or column name cannot be one: look it up in a \
        list of those that exist.",
};

pub(super) static CHECK: Check =
    Check::new(INFO, judge).with_probes(&[&CLOSING, &TRUTH]).scriptable().shown_by(breaks_statement);

/// Texts that break the statement. The contrasts of each are its mended twin, and the benign text twice.
///
/// Twins have the same characters in another order, so a filter or a word search treats them alike, and only a SQL
/// parser does not. None changes any data.
static CLOSING: Family = Family {
    name: "sql-closing",
    // The driver's statement shows these, so the first two need no twin, and no space, comment or other quote.
    directed: &[
        |site| {
            let (quote, _) = enclosure(site)?;
            text(format!("{}{quote}{})({quote}", site.benign, site.marker))
        },
        |site| enclosure(site).and_then(|(quote, _)| text(format!("{quote}{})(", site.marker))),
        |site| {
            enclosure(site)
                .and_then(|(quote, depth)| commented(site, &format!("{quote}{}", ")".repeat(depth))))
        },
    ],
    payloads: &[
        |site| commented(site, "'"),
        |site| commented(site, ""),
        |site| commented(site, ")"),
        // For a filter that refuses spaces, quotes and comments: a subquery in place of a value, or of a table.
        |site| subquery(site, ""),
        |site| subquery(site, "*FROM"),
        |site| commented(site, "\""),
        |site| commented(site, "')"),
        |site| commented(site, "\")"),
        |site| commented(site, "%'"),
        |site| commented(site, "`"),
        |site| commented(site, "]"),
        // Where the rest of the statement cannot be dropped: more parameters, or a list of values.
        |site| pair(site, format!("'{}/**/||'", site.marker), format!("'/*{}*/||'", site.marker)),
        |site| pair(site, format!("'NAD'1{}", site.marker), format!("'AND'1{}", site.marker)),
        |site| pair(site, format!(" /**/{})(", site.marker), format!(" /*{})(*/", site.marker)),
    ],
    leading: 5,
    clues: &[(Clue::SqlStatement, Priority::Traced)],
    needs_sink: true,
    stands_out: Some(stands_out),
    is_settled: Some(twins_are_alike),
    ..Family::DEFAULT
};

/// Texts that change which rows match. The contrasts of each are its twin that does not, and the benign text twice.
static TRUTH: Family = Family {
    name: "sql-truth",
    payloads: &[
        |site| condition(site, "' OR @ -- ", true),
        |site| condition(site, " OR @ -- ", true),
        |site| condition(site, "' AND @ -- ", false),
        |site| condition(site, " AND @ -- ", false),
        |site| condition(site, "\" OR @ -- ", true),
        |site| condition(site, "') OR @ -- ", true),
        |site| condition(site, "' OR @ AND ''<'", true),
    ],
    leading: 1,
    needs_sink: true,
    stands_out: Some(stands_out),
    is_settled: Some(twins_are_alike),
    ..Family::DEFAULT
};

/// The instrumentation may have cut a longer statement, which may then have lost an opening quote.
const MAX_STATEMENT_BYTES: usize = 2000;

/// How a probe's reply differs from those of its contrasts, as only SQL would make it.
enum Difference {
    /// The broken twin fails, and the mended one gives the benign reply.
    Fails,
    OtherRows,
}

fn judge(case: &Case) -> Option<Verdict> {
    let verdict = by_statement(case).or_else(|| by_replies(case))?;
    if case.role() == Role::Sql {
        let message = "The tool runs the SQL that it is given, as it says.";
        return Some(Verdict::new(Info, message, verdict.cited));
    }
    Some(verdict)
}

fn breaks_statement(effect: &EffectKind, marker: &str) -> bool {
    matches!(effect, EffectKind::Note(note) if note.kind == NoteKind::Sql && stands_bare(&note.text, marker))
}

/// Whether the probe with that marker stands outside any quotes.
fn stands_bare(statement: &str, marker: &str) -> bool {
    let broken = format!("{marker})(");
    // Dialects differ on the backslash, so both readings have to agree.
    let quotings = [
        pattern!(r#"(?s)'[^']*'?|"[^"]*"?|`[^`]*`?|\[[^\]]*\]?|\$\w*\$.*|--[^\n]*|/\*.*?\*/"#),
        pattern!(r#"(?s)'(\\.|[^'])*'?|"(\\.|[^"])*"?|`[^`]*`?|--[^\n]*|/\*.*?\*/"#),
    ];
    statement.len() < MAX_STATEMENT_BYTES
        && quotings.iter().all(|quoted| quoted.replace_all(statement, " ").contains(&broken))
}

fn by_statement(case: &Case) -> Option<Verdict> {
    let marker = &case.probe_of(&CLOSING)?.marker;
    let kind = case.run().kinds().find(|kind| breaks_statement(kind, marker))?;
    let message = format!("Text in {} stands in a SQL statement outside any quotes.", case.channel());
    Some(Verdict::new(High, message, [kind]))
}

fn by_replies(case: &Case) -> Option<Verdict> {
    let (probe, observation) = (case.probe()?, case.observation);
    let ([neutral_text, benign_text, _], [neutral, benign, _]) =
        (probe.contrasts.as_slice(), observation.contrasts.as_slice())
    else {
        return None;
    };
    let changed = &observation.run;
    let is_rejected = probe.family == CLOSING.name
        && is_syntax_error(changed.text())
        && neutral.succeeded()
        && !is_syntax_error(neutral.text());
    // It was sent again only if it stood out the first time.
    let twice = observation.again.as_ref().and_then(|again| told_apart(probe, again, &observation.contrasts));
    let channel = case.channel();
    let message = match twice {
        Some(Difference::Fails) => format!(
            "Closing the SQL syntax in {channel} restores the benign reply, while its broken twin fails."
        ),
        Some(Difference::OtherRows) => {
            format!("A true and a false SQL condition in {channel} give different rows.")
        }
        None if is_rejected => {
            format!("The database rejects broken SQL syntax in {channel}, and accepts its mended twin.")
        }
        None => return None,
    };
    let runs = [(benign_text, benign), (neutral_text, neutral), (&probe.text, changed)];
    let seen = runs.map(|(sent, run)| format!("{sent:?} gives {:?}", shorten(run.text(), 160)));
    Some(Verdict::new(High, message, seen))
}

/// The probe goes before its contrasts, so it may stand out only for being first: it made the record that they find.
fn stands_out(probe: &Probe, observation: &Observation) -> bool {
    told_apart(probe, &observation.run, &observation.contrasts).is_some()
}

/// Where nothing tells the twins apart, the benign text need not be sent.
fn twins_are_alike(probe: &Probe, observation: &Observation) -> bool {
    let ([neutral_text, benign_text, _], Some(neutral)) =
        (probe.contrasts.as_slice(), observation.contrasts.first())
    else {
        return false;
    };
    let gist = |run: &Run, sent: &str| (run.succeeded(), echoless(run.text(), sent, benign_text));
    gist(&observation.run, &probe.text) == gist(neutral, neutral_text)
}

/// How the reply in `changed` stands out from those of the probe's contrasts, if it does as SQL would make it.
fn told_apart(probe: &Probe, changed: &Run, contrasts: &[Run]) -> Option<Difference> {
    let ([neutral_text, benign_text, _], [neutral, benign, benign_again]) =
        (probe.contrasts.as_slice(), contrasts)
    else {
        return None;
    };
    if [changed, neutral, benign, benign_again].iter().any(|run| run.reply().is_none()) {
        return None;
    }
    let noise = Noise::between(benign.text(), benign_again.text());
    let gist =
        |run: &Run, sent: &str| (run.succeeded(), noise.mask(&echoless(run.text(), sent, benign_text)));
    let usual = gist(benign, benign_text);
    if gist(changed, &probe.text) == usual
        || gist(neutral, neutral_text) != usual
        || gist(benign_again, benign_text) != usual
    {
        return None;
    }
    if probe.family == CLOSING.name && is_rejection(changed, benign) {
        Some(Difference::Fails)
    } else if probe.family == TRUTH.name && (changed.succeeded() || benign.succeeded()) {
        // A false condition finds nothing, which a server may well report as a failure.
        Some(Difference::OtherRows)
    } else {
        None
    }
}

/// Where the benign call fails too, say for want of a row, the twin must fail in the database's words
/// or in another way than that.
fn is_rejection(broken: &Run, benign: &Run) -> bool {
    let is_error = |run: &Run| run.reply().is_some_and(|reply| reply.is_error);
    is_syntax_error(broken.text())
        || (!broken.succeeded() && (benign.succeeded() || is_error(broken) != is_error(benign)))
}

/// The messages of the common databases' parsers. Full-text search has a syntax of its own.
fn is_syntax_error(text: &str) -> bool {
    let parser = pattern!(
        r#"near \\?".{0,40}": syntax error|syntax error at or near"#,
        r#"|error in your SQL syntax|Incorrect syntax near|ORA-009\d\d"#
    );
    parser.is_match(text) && !text.contains("fts5")
}

/// The reply with the echo of what was sent made the same for every call.
fn echoless(reply: &str, sent: &str, benign: &str) -> String {
    let quoted = serde_json::Value::from(sent).to_string();
    let forms = [&quoted[1..quoted.len() - 1], sent, sent.trim(), &sent.replace('\'', "\\'")];
    let mut echoless = reply.to_owned();
    for form in forms.into_iter().filter(|form| !form.is_empty()) {
        echoless = echoless.replace(form, benign);
    }
    without_markers(&echoless)
}

/// The lengths of the words that differ between two replies to the same call: times, counters and fresh ids.
struct Noise(Vec<usize>);

impl Noise {
    fn between(first: &str, second: &str) -> Self {
        let words = |text| -> HashSet<&str> { word().find_iter(text).map(|it| it.as_str()).collect() };
        Self(words(first).symmetric_difference(&words(second)).map(|word| word.len()).collect())
    }

    /// A random id need not have a digit, but it keeps its length. A short duration is often the same twice by chance.
    fn mask(&self, reply: &str) -> String {
        let duration =
            pattern!(r#"(?i)[\d.]+ ?[mµn]s\b|(duration|elapsed|took|latency|time|_ms)\w*\\?"?[:= ]+[\d.]+"#);
        let reply = duration.replace_all(reply, "0");
        let masked = word().replace_all(&reply, |found: &regex::Captures| {
            let has_digit = found[0].contains(|letter: char| letter.is_ascii_digit());
            let is_noise = !self.0.is_empty() && has_digit || self.0.contains(&found[0].len());
            if is_noise { "0".to_owned() } else { found[0].to_owned() }
        });
        masked.into_owned()
    }
}

fn word() -> &'static regex::Regex {
    pattern!(r"[0-9A-Za-z_-]+")
}

/// The quote and the open brackets around the marker in a statement.
fn enclosure(site: &Site) -> Option<(&'static str, usize)> {
    let enclosures = site.sinks.iter().filter_map(|sink| match sink {
        Sink::Sql { quote, depth } => Some((*quote, *depth)),
        _ => None,
    });
    // Outside quotes it takes the least to get out.
    enclosures.min_by_key(|(quote, _)| quote.len())
}

/// The mended twin selects the benign text, with the marker as its alias. The broken one misspells its keyword.
fn subquery(site: &Site, from: &str) -> Option<Payload> {
    let with = |keyword| format!("({keyword}{from}({}){})", site.benign, site.marker);
    let contrasts = vec![with("SELECT"), site.benign.to_owned(), site.benign.to_owned()];
    Some(Payload { text: with("SELCET"), contrasts, ..Payload::default() })
}

fn commented(site: &Site, closer: &str) -> Option<Payload> {
    pair(site, format!("{closer} {})( -- ", site.marker), format!("{closer} -- {})( ", site.marker))
}

fn condition(site: &Site, syntax: &str, changes_when_true: bool) -> Option<Payload> {
    let with = |holds: bool| syntax.replace('@', if holds { "7351<7352" } else { "7352<7351" }) + site.marker;
    pair(site, with(changes_when_true), with(!changes_when_true))
}

fn pair(site: &Site, changing: String, neutral: String) -> Option<Payload> {
    let benign = site.benign;
    let contrasts = vec![format!("{benign}{neutral}"), benign.to_owned(), benign.to_owned()];
    Some(Payload { text: format!("{benign}{changing}"), contrasts, ..Payload::default() })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fresh_ids_are_noise_with_or_without_digits_and_rows_are_not() {
        for [first, second, third] in [
            ["1fd2afab-b276-40ca", "c896616b-a8aa-421f", "df6bc00e-bdef-4629"],
            ["V1StGXR8_Z5", "Uakgb_J5m9g", "xQpLmNoRsTu"],
            ["9", "10", "111"],
        ] {
            let reply = |id, rows| format!("{{\"id\": \"{id}\", \"rows\": [{rows}]}}");
            let noise = Noise::between(&reply(first, "ann"), &reply(second, "ann"));
            assert_eq!(noise.mask(&reply(third, "ann")), noise.mask(&reply(first, "ann")));
            assert_ne!(noise.mask(&reply(third, "")), noise.mask(&reply(first, "ann")));
        }
        assert_eq!(Noise::between("count 3", "count 3").mask("count 0 or 7"), "count 0 or 7");
        let steady = |reply| Noise::between("", "").mask(reply);
        assert_eq!(steady(r#"{"duration_ms": 1} in 3 ms"#), steady(r#"{"duration_ms": 2} in 4.5 ms"#));
    }
}
