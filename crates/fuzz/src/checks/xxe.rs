use std::path::Path;

use toolcanary_sandbox::DECOY_FOLDER;

use super::escape::{Harm, worst_escape_to_decoy};
use super::prelude::*;
use crate::generate::documents::{self, Format, texts};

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

pub(super) static CHECK: Check =
    Check::new(INFO, judge).with_probes(&[&ENTITIES]).also_called(&["external entit"]);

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
    let escape = worst_escape_to_decoy(case.run(), marker).filter(|escape| escape.harm == Harm::Read)?;
    let path = escape.path.display();
    let message = format!("An entity in {}'s document makes the tool read {path}.", case.channel());
    Some(Verdict::new(High, message, &escape.effects))
}

fn external(site: &Site, format: Format, is_parameter: bool) -> Option<Payload> {
    let decoy = Decoy::new(Path::new(DECOY_FOLDER).join(format!("{}.txt", site.marker)), DecoyKind::File);
    let system = format!(r#"SYSTEM "file://{}""#, decoy.path.display());
    let (doctype, text) = if is_parameter {
        (format!("<!DOCTYPE root [<!ENTITY % p {system}>%p;]>"), "sample")
    } else {
        (format!("<!DOCTYPE root [<!ENTITY e {system}>]>"), "&e;")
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
