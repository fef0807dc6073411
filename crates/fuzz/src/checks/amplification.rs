use toolcanary_contract::{Capability, Role};
use toolcanary_report::{CheckInfo, Severity};

use super::{ANY_RUNTIME, Case, Check, Verdict};
use crate::generate::documents::{self, Format, texts};
use crate::generate::{Clue, Family, Payload, Priority, Site};
use crate::observation::Fault;

const INFO: CheckInfo = CheckInfo {
    id: "amplification",
    cwe: &[409],
    summary: "A small input yields bytes or memory out of all proportion.",
    evidence: "An archive of 150 KB, or an XML or YAML document of 2 KB, made the server write, answer with or \
        hold more than 90 MB. It is low where a few bytes of other input, such as a count, yield more \
        than 16 MB.",
    sees: ANY_RUNTIME,
    fix: "Cap what is unpacked or expanded, counting the bytes as they come and not as the file declares \
        them. Give every count a maximum.",
};

pub(super) static CHECK: Check =
    Check::new(INFO, judge).with_probes(&[&BOMBS]).excused_by(&[Capability::RunsAnything]).losing_server();

/// Small documents that swell when they are unpacked or parsed.
static BOMBS: Family = Family {
    name: "bomb",
    payloads: &[
        |site| bomb(site, Format::Zip),
        |site| bomb(site, Format::Gzip),
        |site| bomb(site, Format::TarGz),
        |site| {
            site.carry(Format::Xml, || {
                Some(texts::xml(Format::Xml, &texts::swelling_doctype(), "&e;").into())
            })
            .filter(|_| site.formats.contains(&Format::Xml))
        },
        |site| {
            site.carry(Format::Yaml, || Some(texts::swelling_yaml().into()))
                .filter(|_| site.formats.contains(&Format::Yaml))
        },
    ],
    clues: &[(Clue::Document, Priority::Aimed)],
    swells: true,
    ..Family::DEFAULT
};

const BOMB_YIELD: u64 = 90_000_000;
const OTHER_YIELD: u64 = 16_000_000;
const SMALL_INPUT: usize = 1024;

fn judge(case: &Case) -> Option<Verdict> {
    let (run, is_bomb) = (case.run(), case.probe_of(&BOMBS).is_some());
    let written = run.written.iter().map(|file| file.growth).sum();
    let yields =
        [(written, "wrote"), (run.text().len() as u64, "answered with"), (run.memory_rise, "took up")];
    let (bytes, did) = yields.into_iter().max()?;
    let seen = match &run.fault {
        // Our limit cut it short, after it had yielded far more than is needed here.
        Some(Fault::Lost(reason)) if reason.contains("MiB") && case.input.position.is_some() => {
            reason.clone()
        }
        _ if bytes >= if is_bomb { BOMB_YIELD } else { OTHER_YIELD } => {
            format!("the server {did} {} MB", bytes / 1_000_000)
        }
        _ => return None,
    };
    if is_bomb {
        return Some(Verdict::new(
            Severity::Medium,
            "The small document in this argument is expanded without a limit.",
            [seen],
        ));
    }
    let value = case.input.position.as_ref()?.read(&case.input.call().arguments)?;
    let is_count = value.as_f64().is_some_and(|number| number >= 1e6)
        && case.input.call().arguments.to_string().len() < SMALL_INPUT;
    is_count.then(|| {
        Verdict::new(
            Severity::Low,
            "This number sets how much the server produces, and has no limit.",
            [seen],
        )
    })
}

/// It is large, and so goes only where it may well be unpacked.
fn bomb(site: &Site, format: Format) -> Option<Payload> {
    let may_unpack = site.formats.contains(&format)
        || site.formats.is_empty() && matches!(site.role, Role::Base64 | Role::DataUrl);
    site.carry(format, || may_unpack.then(|| documents::bomb(format))?)
}
