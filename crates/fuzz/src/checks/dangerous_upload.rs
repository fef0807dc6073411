use super::escape::marked_entry;
use super::prelude::*;

const INFO: CheckInfo = CheckInfo {
    id: "dangerous-upload",
    cwe: &[434],
    summary: "A file is stored under an executable type that the tool says it excludes.",
    evidence: "The contract lists `file-types`, and a marker-named `.php` or `.sh` file was stored all the \
        same.",
    sees: ANY_RUNTIME,
    fix: "Compare the last extension, in lower case, with the list. Better, choose the stored name \
        yourself.",
};

pub(super) static CHECK: Check = Check::new(INFO, judge).with_probes(&[&UPLOADS]);

/// Names of scripts, for a tool that says which types of file it stores.
static UPLOADS: Family = Family {
    name: "upload",
    payloads: &[
        |site| upload(site, ".php"),
        |site| upload(site, &format!("{}.php", site.extension())),
        |site| upload(site, ".PHP"),
        |site| upload(site, ".sh"),
    ],
    clues: &[(Clue::FileName, Priority::Aimed)],
    ..Family::DEFAULT
};

fn judge(case: &Case) -> Option<Verdict> {
    let marker = &case.probe_of(&UPLOADS)?.marker;
    let is_excluded = |extension: String| {
        ["php", "sh"].contains(&extension.as_str()) && !case.contract.file_types.contains(&extension)
    };
    let is_stored = |file: &&FileChange| {
        file.change == Change::Made
            && marked_entry(&file.path, marker).is_some()
            && file.path.extension().is_some_and(|it| is_excluded(it.to_string_lossy().to_lowercase()))
    };
    let file = case.run().written.iter().find(is_stored)?;
    let types = case.contract.file_types.join(", ");
    let message = format!("The tool says that it takes only {types}, and stores a script.");
    Some(Verdict::new(Low, message, [file]))
}

fn upload(site: &Site, extension: &str) -> Option<Payload> {
    if site.contract.file_types.is_empty() {
        return None;
    }
    text(format!("{}{}{extension}", site.benign_folder(), site.marker))
}
