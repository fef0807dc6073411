//! Turns a report into text, JSON, SARIF, JUnit, Markdown or HTML.

mod behaviour;
mod causes;
mod details;
mod history;
mod html;
mod junit;
mod markdown;
mod markup;
mod sarif;
mod servers;
mod text;

use std::str::FromStr;

use toolcanary_text::printable_json;

use crate::check::CheckInfo;
use crate::report::Report;
use crate::wording::{UnknownName, parse_name};

/// A value of `--format`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Format {
    #[default]
    Text,
    Json,
    /// The new findings alone, since GitHub opens an alert for every result.
    Sarif,
    /// With the baselined and suppressed findings too, each marked so.
    SarifAll,
    Junit,
    Markdown,
    Html,
}

impl FromStr for Format {
    type Err = UnknownName;

    fn from_str(name: &str) -> Result<Self, UnknownName> {
        let formats = [
            ("text", Self::Text),
            ("json", Self::Json),
            ("sarif", Self::Sarif),
            ("sarif-all", Self::SarifAll),
            ("junit", Self::Junit),
            ("markdown", Self::Markdown),
            ("html", Self::Html),
        ];
        parse_name(name, &formats)
    }
}

/// Whether the text format uses a terminal's colours.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    Plain,
    Coloured,
}

/// Writes a report in a format. SARIF and HTML also describe those of `checks` that have findings.
pub fn render(report: &Report, format: Format, style: Style, checks: &[&CheckInfo]) -> String {
    match format {
        Format::Text => text::render(report, style),
        Format::Json => printable_json(report),
        Format::Sarif => sarif::render(report, checks, false),
        Format::SarifAll => sarif::render(report, checks, true),
        Format::Junit => junit::render(report),
        Format::Markdown => markdown::render(report),
        Format::Html => html::render(report, checks),
    }
}
