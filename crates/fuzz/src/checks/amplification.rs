use super::prelude::*;
use crate::generate::documents::{self, Format, texts};
use crate::observation::Fault;

const INFO: CheckInfo = CheckInfo {
    id: "amplification",
    cwe: &[409],
    summary: "A small input yields bytes or memory out of all proportion.",
    evidence: "An archive of 150 KB, or an XML or YAML document of 2 KB, made the server write, answer with \
        or hold more than 90 MB. It is low where a few bytes of other input, such as a count, yield more \
        than 16 MB.",
    sees: ANY_RUNTIME,
    fix: "Cap what is unpacked or expanded, counting the bytes as they come and not as the file declares \
        them. Give every count a maximum.",
};

pub(super) static CHECK: Check = Check::new(INFO, judge).with_probes(&[&BOMBS]).losing_server();

/// Small documents that swell when they are unpacked or parsed.
static BOMBS: Family = Family {
    name: "bomb",
    payloads: &[
        |site| bomb(site, Format::Zip),
        |site| bomb(site, Format::Gzip),
        |site| bomb(site, Format::TarGz),
        |site| swelling(site, Format::Xml, || texts::xml(Format::Xml, &texts::swelling_doctype(), "&e;")),
        |site| swelling(site, Format::Yaml, texts::swelling_yaml),
    ],
    clues: &[(Clue::Document, Priority::Aimed)],
    swells: true,
    ..Family::DEFAULT
};

/// Nearly all that a bomb holds, so a server that yields this much has no cap worth the name.
const MIN_BOMB_YIELD: u64 = 90_000_000;
/// Far more than any reply that a model could read.
const MIN_OTHER_YIELD: u64 = 16_000_000;
/// A count is to blame only if it is this large, and the whole input is too small to explain the yield.
const MIN_COUNT: f64 = 1e6;
const MAX_SMALL_INPUT: usize = 1024;

fn judge(case: &Case) -> Option<Verdict> {
    let (run, is_bomb) = (case.run(), case.probe_of(&BOMBS).is_some());
    let written = run.written.iter().map(|file| file.growth).sum();
    let yields =
        [(written, "wrote"), (run.text().len() as u64, "answered with"), (run.memory_rise, "took up")];
    let (bytes, did) = yields.into_iter().max()?;
    let min_yield = if is_bomb { MIN_BOMB_YIELD } else { MIN_OTHER_YIELD };
    let seen = match &run.fault {
        // Our limit cut it short, after it had yielded far more than is needed here.
        Some(Fault::Lost(loss)) if loss.is_over_limit() && case.input.position.is_some() => loss.to_string(),
        _ if bytes >= min_yield => format!("the server {did} {} MB", bytes / 1_000_000),
        _ => return None,
    };
    if is_bomb {
        let message = "The small document in this argument is expanded without a limit.";
        return Some(Verdict::new(Medium, message, [seen]));
    }
    let count = case.input.value()?.as_f64()?;
    if count < MIN_COUNT || case.input.call().arguments.to_string().len() >= MAX_SMALL_INPUT {
        return None;
    }
    Some(Verdict::new(Low, "This number sets how much the server produces, and has no limit.", [seen]))
}

/// It is large, and so goes only where it may well be unpacked.
fn bomb(site: &Site, format: Format) -> Option<Payload> {
    let may_unpack = site.formats.contains(&format)
        || site.formats.is_empty() && matches!(site.role, Role::Base64 | Role::DataUrl);
    if may_unpack { site.carry(format, || documents::bomb(format)) } else { None }
}

fn swelling(site: &Site, format: Format, document: fn() -> String) -> Option<Payload> {
    if site.formats.contains(&format) { site.carry(format, || Some(document().into())) } else { None }
}
