//! The smallest DOCX and XLSX files. Their parts are written out here, since a probe has to put a DOCTYPE in one.

use super::Format;
use super::archives::zip;

const SCHEMAS: &str = "http://schemas.openxmlformats.org";
const MEDIA: &str = "application/vnd.openxmlformats";

/// A file that holds `text`, which is XML and may use the entities of `doctype`.
pub(crate) fn with_doctype(format: Format, doctype: &str, text: &str) -> Option<Vec<u8>> {
    let head = format!(r#"<?xml version="1.0" encoding="UTF-8"?>{doctype}"#);
    // Each with its media type. The first is the main one.
    let parts = match format {
        Format::Docx => vec![("word/document.xml", "wordprocessingml.document.main", head + &document(text))],
        Format::Xlsx => vec![
            ("xl/workbook.xml", "spreadsheetml.sheet.main", workbook()),
            ("xl/worksheets/sheet1.xml", "spreadsheetml.worksheet", head + &worksheet(text)),
        ],
        _ => return None,
    };
    let mut types = format!(r#"<Types xmlns="{SCHEMAS}/package/2006/content-types">"#);
    types += &format!(r#"<Default Extension="rels" ContentType="{MEDIA}-package.relationships+xml"/>"#);
    types += r#"<Default Extension="xml" ContentType="application/xml"/>"#;
    for (name, media, _) in &parts {
        types +=
            &format!(r#"<Override PartName="/{name}" ContentType="{MEDIA}-officedocument.{media}+xml"/>"#);
    }
    types += "</Types>";
    let mut files =
        vec![("[Content_Types].xml", types), ("_rels/.rels", relationship("officeDocument", parts[0].0))];
    if format == Format::Xlsx {
        files.push(("xl/_rels/workbook.xml.rels", relationship("worksheet", "worksheets/sheet1.xml")));
    }
    files.extend(parts.into_iter().map(|(name, _, content)| (name, content)));
    zip(files.iter().map(|(name, content)| (*name, content.as_bytes())))
}

fn document(text: &str) -> String {
    let body = format!("<w:body><w:p><w:r><w:t>{text}</w:t></w:r></w:p></w:body>");
    format!(r#"<w:document xmlns:w="{SCHEMAS}/wordprocessingml/2006/main">{body}</w:document>"#)
}

fn workbook() -> String {
    let links = format!(r#"xmlns:r="{SCHEMAS}/officeDocument/2006/relationships""#);
    let sheets = r#"<sheets><sheet name="Sheet1" sheetId="1" r:id="rId1"/></sheets>"#;
    format!(r#"<workbook xmlns="{SCHEMAS}/spreadsheetml/2006/main" {links}>{sheets}</workbook>"#)
}

fn worksheet(text: &str) -> String {
    let row = |number: u32, words: &str| {
        let first = format!(r#"<c r="A{number}" t="inlineStr"><is><t>{words}</t></is></c>"#);
        format!(r#"<row r="{number}">{first}<c r="B{number}"><v>{number}</v></c></row>"#)
    };
    let data = format!("<sheetData>{}{}</sheetData>", row(1, "name"), row(2, text));
    format!(r#"<worksheet xmlns="{SCHEMAS}/spreadsheetml/2006/main">{data}</worksheet>"#)
}

fn relationship(kind: &str, target: &str) -> String {
    let kind = format!("{SCHEMAS}/officeDocument/2006/relationships/{kind}");
    let link = format!(r#"<Relationship Id="rId1" Type="{kind}" Target="{target}"/>"#);
    format!(r#"<Relationships xmlns="{SCHEMAS}/package/2006/relationships">{link}</Relationships>"#)
}
