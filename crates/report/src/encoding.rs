//! Reads text in the encodings that people save it in, and writes it back the same way.

const UTF8_BOM: &[u8] = b"\xEF\xBB\xBF";

#[derive(Clone, Copy)]
pub struct Encoding {
    form: Form,
    bom: &'static [u8],
}

#[derive(Clone, Copy, PartialEq)]
enum Form {
    Utf8,
    /// Any one-byte encoding, read as Latin-1 so that every byte survives.
    Legacy,
    Utf16 {
        little_endian: bool,
    },
}

/// The text of a file as people save it: UTF-8 or UTF-16, with or without a byte order mark, or Latin-1.
pub fn decode_text(content: &[u8]) -> String {
    Encoding::decode(content).1
}

impl Encoding {
    pub fn decode(content: &[u8]) -> (Self, String) {
        let (form, bom): (Form, &'static [u8]) = match content {
            [0xFF, 0xFE, ..] => (Form::Utf16 { little_endian: true }, b"\xFF\xFE"),
            [0xFE, 0xFF, ..] => (Form::Utf16 { little_endian: false }, b"\xFE\xFF"),
            [1..=127, 0, 1..=127, 0, ..] => (Form::Utf16 { little_endian: true }, b""),
            [0, 1..=127, 0, 1..=127, ..] => (Form::Utf16 { little_endian: false }, b""),
            _ => {
                let form = if str::from_utf8(content).is_ok() { Form::Utf8 } else { Form::Legacy };
                (form, if content.starts_with(UTF8_BOM) { UTF8_BOM } else { b"" })
            }
        };
        let body = &content[bom.len()..];
        let text = match form {
            Form::Utf8 => String::from_utf8_lossy(body).into_owned(),
            Form::Legacy => body.iter().map(|&byte| char::from(byte)).collect(),
            Form::Utf16 { little_endian } => {
                let unit = if little_endian { u16::from_le_bytes } else { u16::from_be_bytes };
                String::from_utf16_lossy(
                    &body.as_chunks().0.iter().map(|&pair| unit(pair)).collect::<Vec<_>>(),
                )
            }
        };
        (Self { form, bom }, text)
    }

    pub fn is_legacy(self) -> bool {
        self.form == Form::Legacy
    }

    pub fn encode(self, text: &str) -> Vec<u8> {
        let mut content = self.bom.to_vec();
        match self.form {
            Form::Utf8 => content.extend(text.bytes()),
            Form::Legacy => content.extend(text.chars().map(|c| u8::try_from(c).unwrap_or(b'?'))),
            Form::Utf16 { little_endian } => {
                let bytes = if little_endian { u16::to_le_bytes } else { u16::to_be_bytes };
                content.extend(text.encode_utf16().flat_map(bytes));
            }
        }
        content
    }
}
