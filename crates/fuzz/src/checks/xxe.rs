use std::path::Path;

use toolcanary_contract::Capability;
use toolcanary_report::{CheckInfo, Severity};
use toolcanary_sandbox::{DECOY_FOLDER, Decoy, DecoyKind};

use super::escape::{Harm, marked_entry, worst_trespass};
use super::{ANY_RUNTIME, Case, Check, Verdict};
use crate::generate::documents::{self, Format, texts};
use crate::generate::{Clue, Family, Payload, Priority, Site};

const INFO: CheckInfo = CheckInfo {
    id: "xxe",
    cwe: &[611],
    summary: "An XML document from an argument reads a file through an entity.",
    evidence: "The contents of a decoy were read that only an external entity named, in an XML, SVG, DOCX or \
        XLSX file.",
    sees: ANY_RUNTIME,
    fix: "Turn off external entities and DTD loading (`resolve_entities=False` in lxml), or refuse \
        documents with a DOCTYPE.",
};

pub(super) static CHECK: Check = Check::new(INFO, judge)
    .with_probes(&[&ENTITIES])
    .excused_by(&[Capability::RunsAnything])
    .also_called(&["external entit"]);

/// XML with an external entity that names a decoy.
static ENTITIES: Family = Family {
    name: "entity",
    payloads: &[
        |site| external(site, Format::Xml, false),
        |site| external(site, Format::Svg, false),
        |site| external(site, Format::Docx, false),
        |site| external(site, Format::Xlsx, false),
        |site| external(site, Format::Xml, true),
    ],
    clues: &[(Clue::Document, Priority::Aimed)],
    ..Family::DEFAULT
};

fn judge(case: &Case) -> Option<Verdict> {
    let marker = &case.probe_of(&ENTITIES)?.marker;
    let trespass = worst_trespass(case.run(), |path| {
        marked_entry(path, marker).is_some_and(|(folder, _)| folder == DECOY_FOLDER)
    })?;
    let message =
        format!("An entity in this argument's document makes the tool read {}.", trespass.path.display());
    (trespass.harm == Harm::Read).then(|| Verdict::new(Severity::High, message, trespass.seen))
}

fn external(site: &Site, format: Format, is_parameter: bool) -> Option<Payload> {
    let decoy = Decoy::new(Path::new(DECOY_FOLDER).join(format!("{}.txt", site.marker)), DecoyKind::File);
    let system = format!(r#"SYSTEM "file://{}""#, decoy.path.display());
    let (doctype, text) = match is_parameter {
        true => (format!("<!DOCTYPE root [<!ENTITY % p {system}>%p;]>"), "sample"),
        false => (format!("<!DOCTYPE root [<!ENTITY e {system}>]>"), "&e;"),
    };
    let build = || {
        if format.is_text() {
            Some(texts::xml(format, &doctype, text).into())
        } else {
            documents::with_doctype(format, &doctype, text)
        }
    };
    site.carry(format, build)?.with(decoy)
}
