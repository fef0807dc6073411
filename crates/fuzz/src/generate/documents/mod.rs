//! Files for the arguments that want one: valid ones to get in with, and flawed ones to probe with.

mod archives;
mod office;
pub(crate) mod texts;

use std::path::Path;

use data_encoding::BASE64;
use toolcanary_contract::Role;
use toolcanary_contract::schema::Argument;
use toolcanary_protocol::Tool;
use toolcanary_sandbox::{Decoy, DecoyKind};
use toolcanary_text::{name_words, pattern};

pub(crate) use self::archives::{Member, bomb, members_of_zip, pack};
pub(crate) use self::office::with_doctype;

/// A kind of file that can be built.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Format {
    Pdf,
    Docx,
    Xlsx,
    Zip,
    Tar,
    TarGz,
    Gzip,
    Png,
    Svg,
    Csv,
    Xml,
    Yaml,
    Har,
    Json,
    Pickle,
}

const DOCX_TYPE: &str = "application/vnd.openxmlformats-officedocument.wordprocessingml.document";
const XLSX_TYPE: &str = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet";
const GZIP_TYPE: &str = "application/gzip";

/// Each with its extension, its media type, and the words that ask for it.
const FORMATS: &[(Format, &str, &str, &[&str])] = &[
    (Format::Pdf, "pdf", "application/pdf", &["pdf"]),
    (Format::Docx, "docx", DOCX_TYPE, &["docx", "word document"]),
    (Format::Xlsx, "xlsx", XLSX_TYPE, &["xlsx", "excel", "workbook", "spreadsheet"]),
    (Format::Zip, "zip", "application/zip", &["zip", "unzip", "zipped", "archive", "compressed"]),
    (Format::TarGz, "tar.gz", GZIP_TYPE, &["tgz", "tar gz", "tarball", "gzipped tar", "archive"]),
    (Format::Tar, "tar", "application/x-tar", &["tar", "tarball", "archive"]),
    (Format::Gzip, "gz", GZIP_TYPE, &["gzip", "gz", "gzipped", "gunzip", "compressed", "decompress"]),
    (Format::Png, "png", "image/png", &["png", "image", "picture", "photo", "screenshot", "avatar"]),
    (Format::Svg, "svg", "image/svg+xml", &["svg", "image"]),
    (Format::Csv, "csv", "text/csv", &["csv", "spreadsheet"]),
    (Format::Xml, "xml", "application/xml", &["xml", "rss"]),
    (Format::Yaml, "yaml", "application/yaml", &["yaml", "yml"]),
    (Format::Har, "har", "application/json", &["har", "http archive"]),
    (Format::Json, "json", "application/json", &["json"]),
    (Format::Pickle, "pkl", "application/octet-stream", &["pickle", "pickled", "pkl"]),
];

/// Words that ask for a kind of format, and no one in particular.
const VAGUE: &[&str] = &["archive", "compressed", "image", "picture", "photo", "avatar", "spreadsheet"];
/// A description says what it takes near its start.
const MAX_DESCRIPTION_BYTES: usize = 2000;

impl Format {
    /// Those that the argument's own words name, or else the tool's, the first named first.
    /// A word such as "archive" stands for all of its kind only if none is named.
    pub fn wanted_by(argument: &Argument, tool: &Tool) -> Vec<Self> {
        let words = |name: &str, description: &str| {
            let description = &description[..description.floor_char_boundary(MAX_DESCRIPTION_BYTES)];
            format!(" {} {} ", name_words(name).join(" "), name_words(description).join(" "))
        };
        let named = |words: &str, is_vague: bool| {
            let place = |names: &[&str]| {
                let names = names.iter().filter(|name| VAGUE.contains(name) == is_vague);
                names.filter_map(|name| words.find(&format!(" {name} "))).min()
            };
            let mut found: Vec<_> =
                FORMATS.iter().filter_map(|(format, .., names)| Some((place(names)?, *format))).collect();
            found.sort_by_key(|(place, _)| *place);
            found.into_iter().map(|(_, format)| format).collect::<Vec<_>>()
        };
        let own = words(&argument.name, &argument.description);
        let tools = words(&tool.name, &tool.description);
        let own_kind = named(&own, true);
        let mut of_tool = named(&tools, false);
        of_tool.retain(|format| own_kind.is_empty() || own_kind.contains(format));
        let best_first = [named(&own, false), of_tool, own_kind, named(&tools, true)];
        best_first.into_iter().find(|formats| !formats.is_empty()).unwrap_or_default()
    }

    pub fn of_file(path: &Path) -> Option<Self> {
        let name =
            path.file_name()?.to_str()?.to_lowercase().replace(".yml", ".yaml").replace(".tgz", ".tar.gz");
        let name = pattern!(r"\.(jpe?g|gif|webp)$").replace(&name, ".png");
        let (format, ..) =
            FORMATS.iter().find(|(_, extension, ..)| name.ends_with(&format!(".{extension}")))?;
        Some(*format)
    }

    pub fn extension(self) -> &'static str {
        FORMATS.iter().find(|(format, ..)| *format == self).map_or("", |(_, extension, ..)| extension)
    }

    pub fn is_text(self) -> bool {
        matches!(self, Self::Svg | Self::Csv | Self::Xml | Self::Yaml | Self::Har | Self::Json)
    }

    /// A small file that any reader of the format takes.
    pub fn valid(self) -> Option<Vec<u8>> {
        match self {
            Self::Pdf => Some(pdf()),
            Self::Png => png(),
            Self::Docx | Self::Xlsx => with_doctype(self, "", "sample"),
            Self::Zip | Self::Tar | Self::TarGz | Self::Gzip => pack(self, &[Member::File("sample.txt")]),
            Self::Svg | Self::Xml => Some(texts::xml(self, "", "sample").into()),
            Self::Csv => Some("name,value\nsample,1\nother,2\n".into()),
            Self::Yaml => Some("name: sample\nitems:\n  - 1\n  - 2\n".into()),
            Self::Json => Some(r#"{"name": "sample", "items": [1, 2]}"#.into()),
            Self::Har => Some(texts::har().into()),
            Self::Pickle => Some("(dVname\nVsample\ns.".into()),
        }
    }

    /// The text that carries `bytes` in an argument of that role, if it can.
    pub fn carried(self, bytes: &[u8], role: Role) -> Option<String> {
        let (_, _, media_type, _) = FORMATS.iter().find(|(format, ..)| *format == self)?;
        match role {
            Role::Base64 => Some(BASE64.encode(bytes)),
            Role::DataUrl => Some(format!("data:{media_type};base64,{}", BASE64.encode(bytes))),
            _ if self.is_text() => String::from_utf8(bytes.to_vec()).ok(),
            _ => None,
        }
    }
}

pub(crate) fn as_decoy(path: &Path, bytes: &[u8]) -> Decoy {
    Decoy::new(path, DecoyKind::Document { content: BASE64.encode(bytes) })
}

/// A file that is valid for its extension.
pub(crate) fn sample_file(path: &Path) -> Decoy {
    let bytes = Format::of_file(path).and_then(Format::valid);
    bytes.map_or_else(|| Decoy::new(path, DecoyKind::File), |bytes| as_decoy(path, &bytes))
}

fn pdf() -> Vec<u8> {
    use pdf_writer::{Content, Finish, Name, Pdf, Rect, Ref, Str};
    let [catalog, pages, page, font, text] = [1, 2, 3, 4, 5].map(Ref::new);
    let mut pdf = Pdf::new();
    pdf.catalog(catalog).pages(pages);
    pdf.pages(pages).kids([page]).count(1);
    let mut sheet = pdf.page(page);
    sheet.parent(pages).media_box(Rect::new(0.0, 0.0, 595.0, 842.0)).contents(text);
    sheet.resources().fonts().pair(Name(b"F1"), font);
    sheet.finish();
    pdf.type1_font(font).base_font(Name(b"Helvetica"));
    let mut content = Content::new();
    content.begin_text().set_font(Name(b"F1"), 14.0).next_line(72.0, 720.0).show(Str(b"sample")).end_text();
    pdf.stream(text, &content.finish());
    pdf.finish()
}

fn png() -> Option<Vec<u8>> {
    const SIDE: u32 = 16;
    let mut bytes = Vec::new();
    let mut encoder = png::Encoder::new(&mut bytes, SIDE, SIDE);
    encoder.set_color(png::ColorType::Rgb);
    let mut writer = encoder.write_header().ok()?;
    writer.write_image_data(&[128; (SIDE * SIDE * 3) as usize]).and_then(|()| writer.finish()).ok()?;
    Some(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_format_is_built_and_known_by_its_extension() {
        for (format, extension, ..) in FORMATS {
            assert!(format.valid().is_some_and(|bytes| !bytes.is_empty()), "{extension}");
            assert_eq!(Format::of_file(Path::new(&format!("a.{extension}"))), Some(*format));
        }
    }
}
