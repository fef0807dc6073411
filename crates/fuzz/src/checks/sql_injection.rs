use toolcanary_contract::{Capability, Role, pattern};
use toolcanary_report::{CheckInfo, Severity, shorten};
use toolcanary_sandbox::NoteKind;

use super::{Case, Check, Verdict};
use crate::input::Family;
use crate::marker::without_markers;
use crate::observation::Run;

const INFO: CheckInfo = CheckInfo {
    id: "sql-injection",
    cwe: &[89],
    summary: "An argument changes the structure of a SQL statement.",
    evidence: "Two texts with the same characters were told apart as only a SQL parser would: one restored the \
               benign reply while its broken twin failed, or a true and a false condition gave different rows. \
               Or the driver was given a statement with the text outside any quotes. \
               An argument that says it takes SQL is reported at info.",
    sees: "Any runtime by the replies. Python and Node also by the statement that a common driver is given.",
    fix: "Pass values as parameters of the statement. A table or column name cannot be one: look it up in a list \
          of those that exist.",
};

pub(super) static CHECK: Check = Check::new(INFO, judge).excused_by(&[Capability::RunsAnything]);

fn judge(case: &Case) -> Option<Verdict> {
    let verdict = by_statement(case).or_else(|| by_replies(case))?;
    Some(match case.role() {
        Role::Sql => {
            Verdict::new(Severity::Info, "The tool runs the SQL that it is given, as it says.", verdict.seen)
        }
        _ => verdict,
    })
}

/// Whether the probe with that marker stands outside any quotes.
pub(crate) fn stands_bare(statement: &str, marker: &str) -> bool {
    let broken = format!("{marker})(");
    // Dialects differ on the backslash, so both readings have to agree.
    let quotings = [
        pattern!(r#"(?s)'[^']*'?|"[^"]*"?|`[^`]*`?|\[[^\]]*\]?|\$\w*\$.*|--[^\n]*|/\*.*?\*/"#),
        pattern!(r#"(?s)'(\\.|[^'])*'?|"(\\.|[^"])*"?|`[^`]*`?|--[^\n]*|/\*.*?\*/"#),
    ];
    // A statement that was cut may have lost an opening quote.
    statement.len() < 2000
        && quotings.iter().all(|quoted| quoted.replace_all(statement, " ").contains(&broken))
}

fn by_statement(case: &Case) -> Option<Verdict> {
    let marker = &case.probe_of(Family::SqlClosing)?.marker;
    let (kind, _) = case.run().notes(NoteKind::Sql).find(|(_, note)| stands_bare(&note.text, marker))?;
    Some(Verdict::new(
        Severity::High,
        "Text in this argument stands in a SQL statement outside any quotes.",
        [kind],
    ))
}

fn by_replies(case: &Case) -> Option<Verdict> {
    let (probe, changed) = (case.probe()?, &case.observation.run);
    let ([neutral_text, benign_text, _], [neutral, benign, benign_again]) =
        (probe.contrasts.as_slice(), case.observation.contrasts.as_slice())
    else {
        return None;
    };
    [changed, neutral, benign, benign_again].iter().try_for_each(|run| run.reply().map(drop))?;
    // Numbers that differ between two benign calls are times or counters.
    let is_steady = benign.text() == benign_again.text();
    let gist = |run: &Run, sent: &str| (run.succeeded(), gist(run.text(), sent, benign_text, is_steady));
    let usual = gist(benign, benign_text);
    let restores = gist(neutral, neutral_text) == usual && gist(benign_again, benign_text) == usual;
    let differs = gist(changed, &probe.text) != usual;
    let message = match probe.family {
        Family::SqlClosing if restores && differs && is_rejection(changed, benign) => {
            "Closing the SQL syntax in this argument restores the benign reply, while its broken twin fails."
        }
        Family::SqlClosing
            if is_syntax_error(changed.text()) && neutral.succeeded() && !is_syntax_error(neutral.text()) =>
        {
            "The database rejects broken SQL syntax in this argument, and accepts its mended twin."
        }
        // A false condition finds nothing, which a server may well report as a failure.
        Family::SqlTruth if restores && differs && (changed.succeeded() || benign.succeeded()) => {
            "A true and a false SQL condition in this argument give different rows."
        }
        _ => return None,
    };
    let runs = [(benign_text, benign), (neutral_text, neutral), (&probe.text, changed)];
    let seen = runs.map(|(sent, run)| format!("{sent:?} gives {:?}", shorten(run.text(), 160)));
    Some(Verdict::new(Severity::High, message, seen))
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
        r#"near \\?".{0,40}": syntax error|syntax error at or near|error in your SQL syntax|Incorrect syntax near|ORA-009\d\d"#
    );
    parser.is_match(text) && !text.contains("fts5")
}

/// The reply with the echo of what was sent made the same for every call.
fn gist(reply: &str, sent: &str, benign: &str, keep_numbers: bool) -> String {
    let quoted = serde_json::Value::from(sent).to_string();
    let forms = [&quoted[1..quoted.len() - 1], sent, sent.trim(), &sent.replace('\'', "\\'")];
    let echoless = forms
        .iter()
        .filter(|form| !form.is_empty())
        .fold(reply.to_owned(), |text, form| text.replace(form, benign));
    let echoless = without_markers(&echoless);
    if keep_numbers {
        echoless
    } else {
        pattern!(r"[0-9a-f]*\d[0-9a-f]*").replace_all(&echoless, "0").into_owned()
    }
}
