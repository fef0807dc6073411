//! The parsers and renderers of this crate, for the target in `fuzz/`.

use std::path::Path;

use serde_json::Value;
use toolcanary_text::printable;

use crate::baseline::Baseline;
use crate::render::{Format, Style, render};
use crate::report::Report;

/// `None` if the input was refused.
pub fn read(parser: &str, input: &[u8], _scratch: &Path) -> Option<()> {
    match parser {
        "renderers" => renderers(serde_json::from_slice(input).ok()?),
        _ => None,
    }
}

fn renderers(mut report: Report) -> Option<()> {
    for format in
        [Format::Text, Format::Json, Format::SarifAll, Format::Junit, Format::Markdown, Format::Html]
    {
        let shown = render(&report, format, Style::Plain, &[]);
        assert!(shown.split('\n').all(|line| printable(line) == line), "{format:?}: {shown:?}");
        match format {
            Format::Json | Format::SarifAll => {
                assert!(serde_json::from_str::<Value>(&shown).is_ok(), "{shown}")
            }
            // The seeds have this tag in their texts.
            Format::Junit | Format::Html => assert!(!shown.contains("<planted"), "{shown}"),
            _ => {}
        }
    }
    let baseline = Baseline::updated(None, &report);
    assert_eq!(Baseline::parse(&baseline.to_text()).ok().as_ref(), Some(&baseline));
    baseline.apply(&mut report);
    assert_eq!(report.fixed, [""; 0]);
    Some(())
}

#[cfg(test)]
#[path = "../../../fuzz/src/seeds.rs"]
mod seeds;
