//! The parsers of this crate, for the target in `fuzz/`.

use std::fs;
use std::path::Path;

use crate::linux::instrumentation::node::rewrite;
use crate::network::recordings::Recordings;
use crate::network::{dns, http, plausible};
use crate::{EffectKind, Request, secrets};

/// `None` if the input was refused.
pub fn read(parser: &str, input: &[u8], scratch: &Path) -> Option<()> {
    let text = || str::from_utf8(input).ok();
    match parser {
        "dns" => dns::answer(input, crate::OutsideAddress::Loopback)
            .map(|(_, reply)| assert!(reply.len() <= input.len() + 16)),
        "request" => request(input),
        "har" => recordings(input, &scratch.join("replies.har")),
        "secrets" => secrets(input, scratch),
        "note" => serde_json::from_slice(input).ok().map(|note| _ = EffectKind::Note(note).to_string()),
        "javascript" => script(text()?, "js"),
        "typescript" => script(text()?, "ts"),
        _ => None,
    }
}

/// All that follows the head is taken as the body.
fn request(mut input: &[u8]) -> Option<()> {
    let (head, _) = toolcanary_http::Exchange::read_head(&mut input).ok()??;
    let request = http::as_effect(head, input, Request::default());
    plausible::preliminary(&request);
    plausible::reply(&request);
    assert!(!EffectKind::Request(request).to_string().is_empty());
    Some(())
}

fn recordings(input: &[u8], file: &Path) -> Option<()> {
    fs::write(file, input).ok()?;
    let [method, host, target] = ["GET", "api.site.test", "/v1/items/8?a=1"].map(str::to_owned);
    let request = Request { method, host, target, ..Request::default() };
    let head = Recordings::load(&[file.to_owned()]).ok()?.reply_to(&request)?.head();
    assert!(toolcanary_http::Exchange::for_last_response().respond(&mut Vec::new(), head, b"").is_ok());
    Some(())
}

fn secrets(input: &[u8], folder: &Path) -> Option<()> {
    let is_json = |bytes: &[u8]| serde_json::from_slice::<serde_json::Value>(bytes).is_ok();
    let names = [".env", ".npmrc", ".netrc", "credentials.json", "mcp.json", "id_rsa", "notes.txt"];
    let mut replaced = None;
    for name in names {
        let Some(copy) = secrets::disguise(&folder.join(name), input) else { continue };
        // The server has to be able to read it.
        let is_broken = name.ends_with(".json") && is_json(input) && !is_json(&copy.content);
        assert!(!is_broken, "{}", String::from_utf8_lossy(&copy.content));
        replaced = Some(());
    }
    replaced
}

fn script(source: &str, extension: &str) -> Option<()> {
    // Nesting can overflow the parser's stack or make it backtrack, which is why the product forks to run it.
    let depths = source.bytes().scan(0_usize, |depth, byte| {
        *depth =
            (*depth + usize::from(b"(<[{?".contains(&byte))).saturating_sub(b")]};".contains(&byte).into());
        Some(*depth)
    });
    if source.len() > 4 << 10 || depths.max() > Some(12) || source.contains(rewrite::HIT) {
        return None;
    }
    rewrite::parse(&Default::default(), source, rewrite::source_type(extension))?;
    let rewritten = rewrite::with_hits(source, extension, 0).expect("the rewritten script parses");
    assert_eq!(rewritten.lines().count(), source.lines().count());
    Some(())
}

#[cfg(test)]
#[path = "../../../fuzz/src/seeds.rs"]
mod seeds;
