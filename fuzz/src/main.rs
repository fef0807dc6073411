//! Fuzzes the parser that `PARSER` names, such as `guard/policy`. Each folder in `seeds/` is one.

#![no_main]

mod mutate;

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use libfuzzer_sys::{fuzz_mutator, fuzz_target, fuzzer_mutate};

type Read = fn(&str, &[u8], &Path) -> Option<()>;

static CHOSEN: LazyLock<(Read, String, PathBuf)> = LazyLock::new(|| {
    let name = std::env::var("PARSER").unwrap_or_default();
    let is_known = Path::new(env!("CARGO_MANIFEST_DIR")).join("seeds").join(&name).is_dir();
    let (owner, parser) = name.split_once('/').filter(|_| is_known).unwrap_or_default();
    let read: Read = match owner {
        "agent" => toolcanary_agent::fuzz_targets::read,
        "contract" => toolcanary_contract::fuzz_targets::read,
        "fuzz" => toolcanary_fuzz::fuzz_targets::read,
        "guard" => toolcanary_guard::fuzz_targets::read,
        "http" => toolcanary_http::fuzz_targets::read,
        "launch" => toolcanary_launch::fuzz_targets::read,
        "model" => toolcanary_model::fuzz_targets::read,
        "protocol" => toolcanary_protocol::fuzz_targets::read,
        "report" => toolcanary_report::fuzz_targets::read,
        "sandbox" => toolcanary_sandbox::fuzz_targets::read,
        "scan" => toolcanary_scan::fuzz_targets::read,
        "text" => toolcanary_text::fuzz_targets::read,
        _ => panic!("set PARSER to a folder in fuzz/seeds, such as guard/policy"),
    };
    let scratch = std::env::temp_dir().join(format!("toolcanary-parsers-{}", std::process::id()));
    std::fs::create_dir(&scratch).expect("a new temporary folder");
    (read, parser.to_owned(), scratch)
});

fuzz_target!(|input: &[u8]| {
    let (read, parser, scratch) = &*CHOSEN;
    read(parser, input, scratch);
});

fuzz_mutator!(|data: &mut [u8], size: usize, most: usize, seed: u32| {
    mutate::mutate(data, size, most, seed, fuzzer_mutate)
});
