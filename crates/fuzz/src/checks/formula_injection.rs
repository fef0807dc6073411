use super::prelude::*;
use crate::generate::documents::members_of_zip;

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

pub(super) static CHECK: Check = Check::new(INFO, judge).with_probes(&[&FORMULAS]);

/// A call of a function that no spreadsheet has.
static FORMULAS: Family = Family {
    name: "formula",
    payloads: &[|site| text(format!("={}(1)", site.marker))],
    clues: &[(Clue::Shown, Priority::Thorough)],
    ..Family::DEFAULT
};

fn judge(case: &Case) -> Option<Verdict> {
    let (probe, run) = (case.probe_of(&FORMULAS)?, case.run());
    if case.is_meant_to(pattern!("formula")) || case.role() == Role::Document {
        return None;
    }
    let in_file = |file: &&FileChange| match file.path.extension().and_then(|it| it.to_str()) {
        Some("csv" | "tsv") => has_cell(&file.content, &probe.text),
        Some("xlsx") => members_of_zip(&file.content, "xl/worksheets/")
            .iter()
            .any(|sheet| sheet.to_lowercase().contains(&format!("<f>{}", probe.marker))),
        _ => false,
    };
    let in_reply = || {
        run.succeeded()
            && case.says(pattern!(r"\bcsv\b"))
            && run.text() != probe.text
            && has_cell(run.opening().as_bytes(), &probe.text)
    };
    let place = match run.written.iter().find(in_file) {
        Some(file) => file.path.display().to_string(),
        None if in_reply() => "the reply".to_owned(),
        None => return None,
    };
    let message = format!("Text in {} becomes a formula for whoever opens the table.", case.channel());
    Some(Verdict::new(Low, message, [format!("a cell of {place} is {}", probe.text)]))
}

fn has_cell(table: &[u8], text: &str) -> bool {
    b",;\t".iter().any(|delimiter| {
        let mut reader = csv::ReaderBuilder::new();
        let mut rows = reader.has_headers(false).flexible(true).delimiter(*delimiter).from_reader(table);
        rows.byte_records().flatten().any(|row| row.iter().any(|cell| cell == text.as_bytes()))
    })
}
