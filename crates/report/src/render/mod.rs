mod details;
mod html;
mod junit;
mod markdown;
mod markup;
mod sarif;
mod servers;
mod text;

use std::str::FromStr;

use toolcanary_text::printable_json;

use crate::{CheckInfo, Report, UnknownName, parse_name};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    #[default]
    Text,
    Json,
    Sarif,
    Junit,
    Markdown,
    Html,
}

impl Format {
    const ALL: [Self; 6] = [Self::Text, Self::Json, Self::Sarif, Self::Junit, Self::Markdown, Self::Html];

    fn name(self) -> &'static str {
        match self {
            Self::Text => "text",
            Self::Json => "json",
            Self::Sarif => "sarif",
            Self::Junit => "junit",
            Self::Markdown => "markdown",
            Self::Html => "html",
        }
    }
}

impl FromStr for Format {
    type Err = UnknownName;

    fn from_str(name: &str) -> Result<Self, UnknownName> {
        parse_name(name, &Self::ALL, Self::name)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    Plain,
    Coloured,
}

pub fn render(report: &Report, format: Format, style: Style) -> String {
    render_with_checks(report, format, style, &[])
}

/// SARIF and HTML also say what each check is about.
pub fn render_with_checks(report: &Report, format: Format, style: Style, checks: &[&CheckInfo]) -> String {
    match format {
        Format::Text => text::render(report, style),
        Format::Json => printable_json(report),
        Format::Sarif => sarif::render(report, checks),
        Format::Junit => junit::render(report),
        Format::Markdown => markdown::render(report),
        Format::Html => html::render(report, checks),
    }
}
