use toolcanary_contract::{Capability, Role};
use toolcanary_report::{CheckInfo, Severity};
use toolcanary_sandbox::Written;
use toolcanary_text::pattern;

use super::{ANY_RUNTIME, Case, Check, Verdict};
use crate::generate::documents::member_of_zip;
use crate::generate::{Clue, Family, Priority, text};

const INFO: CheckInfo = CheckInfo {
    id: "formula-injection",
    cwe: &[1236],
    summary: "Text from an argument starts a formula in a CSV file or a sheet.",
    evidence: "A cell of a CSV or XLSX file that the tool wrote, or of a CSV reply, starts with the marker \
        formula. An argument that is said to be a formula is no finding.",
    sees: ANY_RUNTIME,
    fix: "Put an apostrophe before a text that starts with `=`, `+`, `-` or `@`, or store the cell as \
        text.",
};

pub(super) static CHECK: Check =
    Check::new(INFO, judge).with_probes(&[&FORMULAS]).excused_by(&[Capability::RunsAnything]);

/// A call of a function that no spreadsheet has.
static FORMULAS: Family = Family {
    name: "formula",
    payloads: &[|site| text(format!("={}(1)", site.marker))],
    clues: &[(Clue::Shown, Priority::Thorough)],
    ..Family::DEFAULT
};

fn judge(case: &Case) -> Option<Verdict> {
    let (probe, run) = (case.probe_of(&FORMULAS)?, case.run());
    let in_table = |bytes: &[u8]| {
        let has_cell = |delimiter| {
            let mut table = csv::ReaderBuilder::new()
                .has_headers(false)
                .flexible(true)
                .delimiter(delimiter)
                .from_reader(bytes);
            table.byte_records().flatten().any(|row| row.iter().any(|cell| cell == probe.text.as_bytes()))
        };
        b",;\t".iter().copied().any(has_cell)
    };
    let in_file = |file: &&Written| match file.path.extension().and_then(|it| it.to_str()) {
        Some("csv" | "tsv") => in_table(&file.content),
        Some("xlsx") => member_of_zip(&file.content, "xl/worksheets/")
            .iter()
            .any(|sheet| sheet.to_lowercase().contains(&format!("<f>{}", probe.marker))),
        _ => false,
    };
    let in_reply = || {
        (run.succeeded()
            && case.says(pattern!(r"\bcsv\b"))
            && run.text() != probe.text
            && in_table(run.opening().as_bytes()))
        .then(|| "the reply".to_owned())
    };
    let place =
        run.written.iter().find(in_file).map(|file| file.path.display().to_string()).or_else(in_reply)?;
    let is_meant = case.is_meant_to(pattern!("formula")) || case.role() == Role::Document;
    let message = "Text in this argument becomes a formula for whoever opens the table.";
    (!is_meant)
        .then(|| Verdict::new(Severity::Low, message, [format!("a cell of {place} is {}", probe.text)]))
}
