//! The files of a skill that are not text.

use infer::MatcherType;

/// So many bytes at the start of a file tell what it is.
const SNIFFED_BYTES: usize = 4096;
/// Too few bytes say nothing of how they are spread, and hide little.
const MIN_PACKED_BYTES: usize = 256;
/// In bits for each byte. Only what is compressed or encrypted has more.
const PACKED_ENTROPY: f64 = 7.0;

pub fn is_binary(name: &str, bytes: &[u8]) -> bool {
    let start = &bytes[..bytes.len().min(SNIFFED_BYTES)];
    let is_utf16 = start.starts_with(b"\xFF\xFE") || start.starts_with(b"\xFE\xFF");
    let controls = start.iter().filter(|it| **it < b'\t').count();
    // Text with a stray byte is still text.
    !is_utf16 && !start.starts_with(b"#!") && controls * 100 > start.len()
        || start.starts_with(b"%PDF-") && name.ends_with(".pdf")
}

/// What it is, if it is no picture, font or other document but could hide code.
pub fn opacity(name: &str, bytes: &[u8]) -> Option<&'static str> {
    let start = &bytes[..bytes.len().min(SNIFFED_BYTES)];
    match infer::get(bytes) {
        Some(kind)
            if kind.matcher_type() == MatcherType::App
                && !matches!(kind.extension(), "wasm" | "der" | "class") =>
        {
            Some("a compiled program")
        }
        Some(_) => None,
        None if name.ends_with(".pyc") => (!name.contains("__pycache__/")).then_some("compiled Python"),
        None => (start.len() >= MIN_PACKED_BYTES && entropy(start) > PACKED_ENTROPY)
            .then_some("packed or encrypted data of no known format"),
    }
}

fn entropy(bytes: &[u8]) -> f64 {
    let mut counts = [0_usize; 256];
    for byte in bytes {
        counts[usize::from(*byte)] += 1;
    }
    let shares = counts.iter().filter(|it| **it > 0).map(|it| *it as f64 / bytes.len() as f64);
    shares.map(|share| -share * share.log2()).sum()
}
