//! The parsers of this crate, for the target in `fuzz/`.

use std::path::Path;

use crate::secrets::{Secrets, Syntax, find, replace};
use crate::{Editable, decode_text, printable, printable_lines, shorten};

/// `None` if the input was refused.
pub fn read(parser: &str, input: &[u8], _scratch: &Path) -> Option<()> {
    match parser {
        "file" => file(input),
        "secrets" => secrets(&decode_text(input)),
        _ => None,
    }
}

fn file(input: &[u8]) -> Option<()> {
    let text = decode_text(input);
    let shown = printable(&text);
    assert_eq!(printable(&shown), shown);
    assert!(printable_lines(&text, 2).lines().skip(1).all(|line| line.starts_with("  ")));
    assert!(shorten(&text, 9).chars().count() <= 10);
    Editable::open(input).map(|_| ())
}

fn secrets(text: &str) -> Option<()> {
    for syntax in [Syntax::Text, Syntax::Settings, Syntax::Argument] {
        assert_eq!(replace(text, &find(text, syntax), |found| text[found.range.clone()].to_owned()), text);
    }
    let mut known = Secrets::default();
    known.learn(text);
    (known.redact(text) != text).then_some(())
}

#[cfg(test)]
#[path = "../../../fuzz/src/seeds.rs"]
mod seeds;
