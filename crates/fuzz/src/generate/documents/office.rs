//! The smallest DOCX and XLSX files. Their parts are written out here, since a probe has to put a DOCTYPE in one.

use super::Format;
use super::archives::zip;

const SCHEMAS: &str = "http://schemas.openxmlformats.org";
const MEDIA: &str = "application/vnd.openxmlformats-officedocument";

/// `text` is XML, and may use the entities of `doctype`.
pub(crate) fn with_doctype(format: Format, doctype: &str, text: &str) -> Option<Vec<u8>> {
    let part = |body: String| format!(r#"<?xml version="1.0" encoding="UTF-8"?>{doctype}{body}"#);
    let sheets = format!(r#"xmlns="{SCHEMAS}/spreadsheetml/2006/main""#);
    let row = |number: u32, words: &str| {
        format!(
            r#"<row r="{number}"><c r="A{number}" t="inlineStr"><is><t>{words}</t></is></c><c r="B{number}"><v>{number}</v></c></row>"#
        )
    };
    // Each with its media type. The first is the main one.
    let parts = match format {
        Format::Docx => vec![(
            "word/document.xml",
            "wordprocessingml.document.main",
            part(format!(
                r#"<w:document xmlns:w="{SCHEMAS}/wordprocessingml/2006/main"><w:body><w:p><w:r><w:t>{text}</w:t></w:r></w:p></w:body></w:document>"#
            )),
        )],
        Format::Xlsx => vec![
            (
                "xl/workbook.xml",
                "spreadsheetml.sheet.main",
                format!(
                    r#"<workbook {sheets} xmlns:r="{SCHEMAS}/officeDocument/2006/relationships"><sheets><sheet name="Sheet1" sheetId="1" r:id="rId1"/></sheets></workbook>"#
                ),
            ),
            (
                "xl/worksheets/sheet1.xml",
                "spreadsheetml.worksheet",
                part(format!(
                    "<worksheet {sheets}><sheetData>{}{}</sheetData></worksheet>",
                    row(1, "name"),
                    row(2, text)
                )),
            ),
        ],
        _ => return None,
    };
    let overrides = parts.iter().map(|(name, media, _)| {
        format!(r#"<Override PartName="/{name}" ContentType="{MEDIA}.{media}+xml"/>"#)
    });
    let types = format!(
        r#"<Types xmlns="{SCHEMAS}/package/2006/content-types"><Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/><Default Extension="xml" ContentType="application/xml"/>{}</Types>"#,
        overrides.collect::<String>()
    );
    let mut files =
        vec![("[Content_Types].xml", types), ("_rels/.rels", relationship("officeDocument", parts[0].0))];
    if format == Format::Xlsx {
        files.push(("xl/_rels/workbook.xml.rels", relationship("worksheet", "worksheets/sheet1.xml")));
    }
    files.extend(parts.into_iter().map(|(name, _, content)| (name, content)));
    zip(files.iter().map(|(name, content)| (*name, content.as_bytes())))
}

fn relationship(kind: &str, target: &str) -> String {
    format!(
        r#"<Relationships xmlns="{SCHEMAS}/package/2006/relationships"><Relationship Id="rId1" Type="{SCHEMAS}/officeDocument/2006/relationships/{kind}" Target="{target}"/></Relationships>"#
    )
}
