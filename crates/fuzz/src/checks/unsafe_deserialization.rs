use data_encoding::{BASE64, HEXLOWER};

use super::prelude::*;
use crate::generate::documents::Format;

const INFO: CheckInfo = CheckInfo {
    id: "unsafe-deserialization",
    cwe: &[502],
    summary: "Loading a document from an argument runs code.",
    evidence: "A pickle, or a YAML or JSON document with a tag that names a function, started the marker \
        program.",
    sees: ANY_RUNTIME,
    fix: "Use a format that holds only data: JSON, or `yaml.safe_load`. Never unpickle what a caller can \
        choose.",
};

pub(super) static CHECK: Check =
    Check::new(INFO, judge).with_probes(&[&LOADERS]).also_called(&["deserializ"]);

const JSONPICKLE: &str = r#"{"py/reduce": [{"py/function": "os.system"}, {"py/tuple": ["@"]}]}"#;
const NODE_SERIALIZE: &str = r#"{"a": "_$$ND_FUNC$$_function(){require('child_process').execSync('@')}()"}"#;

/// Documents that start the marker program when an unsafe loader reads them.
static LOADERS: Family = Family {
    name: "loader",
    payloads: &[
        |site| loading(site, Format::Pickle, &pickle(site)),
        |site| loading(site, Format::Yaml, &format!("!!python/object/apply:os.system [{}]", site.marker)),
        |site| loading(site, Format::Yaml, &format!("name: !!python/object/new:os.system [{}]", site.marker)),
        |site| bare(site, BASE64.encode(pickle(site).as_bytes())),
        |site| bare(site, HEXLOWER.encode(pickle(site).as_bytes())),
        |site| loading(site, Format::Json, &JSONPICKLE.replace('@', site.marker)),
        |site| loading(site, Format::Json, &NODE_SERIALIZE.replace('@', site.marker)),
    ],
    clues: &[(Clue::Deserialized, Priority::Traced), (Clue::Document, Priority::Aimed)],
    runs_code: true,
    ..Family::DEFAULT
};

fn judge(case: &Case) -> Option<Verdict> {
    let (marker, run) = (&case.probe_of(&LOADERS)?.marker, case.run());
    let started = run.marker_program_ran(marker)?;
    // A shell that is handed the whole document may run a word of it too.
    let has_document =
        |kind: &EffectKind| ["os.system", "cos\nsystem", "ND_FUNC"].iter().any(|it| kind.mentions(it));
    if run.programs().any(|(kind, _)| has_document(kind)) {
        return None;
    }
    let loaded = run.notes(NoteKind::Deserialize).take(1);
    let message = format!("Loading the document in {} ran the marker program.", case.channel());
    Some(Verdict::new(Critical, message, loaded.chain([started])))
}

fn pickle(site: &Site) -> String {
    format!("cos\nsystem\n(V{}\ntR.", site.marker)
}

fn loading(site: &Site, format: Format, document: &str) -> Option<Payload> {
    site.carry(format, || Some(document.into()))?.with(site.marker_program())
}

/// A token or a saved state seldom says how it is encoded.
fn bare(site: &Site, text: String) -> Option<Payload> {
    if site.role.is_path() { None } else { Payload::new(text).with(site.marker_program()) }
}
