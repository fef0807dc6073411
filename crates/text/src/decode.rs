//! Turns a file's bytes into text, and an edited text back into bytes.

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

/// The last 256 private-use characters stand for bytes that are not UTF-8, while a file is edited.
pub(crate) const STRAY_BYTES: u32 = 0x10_FF00;

/// The text of a file: UTF-8, or what its byte order mark says. A malformed sequence becomes U+FFFD.
pub fn decode_text(content: &[u8]) -> String {
    UTF_8.decode(content).0.into_owned()
}

/// A file that is to be changed and written back, with every byte that the edit does not touch as it was.
pub struct Editable {
    pub text: String,
    encoding: &'static Encoding,
    mark: Vec<u8>,
}

impl Editable {
    /// `None` if some byte would not survive, as in damaged UTF-16.
    pub fn open(content: &[u8]) -> Option<Self> {
        let (encoding, mark_length) = Encoding::for_bom(content).unwrap_or((UTF_8, 0));
        let (mark, body) = content.split_at(mark_length);
        let mut text = String::new();
        if encoding == UTF_8 {
            for chunk in body.utf8_chunks() {
                text.push_str(chunk.valid());
                let strays = chunk.invalid().iter().map(|byte| STRAY_BYTES + u32::from(*byte));
                text.extend(strays.filter_map(char::from_u32));
            }
        } else {
            text = decode_text(content);
        }
        let file = Self { text, encoding, mark: mark.to_vec() };
        (file.encode(&file.text) == content).then_some(file)
    }

    /// The file's bytes, with `edited` for its text.
    pub fn encode(&self, edited: &str) -> Vec<u8> {
        let mut content = self.mark.clone();
        if self.encoding == UTF_16LE {
            content.extend(edited.encode_utf16().flat_map(u16::to_le_bytes));
        } else if self.encoding == UTF_16BE {
            content.extend(edited.encode_utf16().flat_map(u16::to_be_bytes));
        } else {
            for character in edited.chars() {
                match u32::from(character).checked_sub(STRAY_BYTES) {
                    Some(stray @ 0x80..) => content.push(stray as u8),
                    _ => content.extend(character.encode_utf8(&mut [0; 4]).bytes()),
                }
            }
        }
        content
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
        text.encode_utf16().flat_map(bytes).collect()
    }

    #[test]
    fn a_stray_byte_changes_no_other_character() {
        assert_eq!(decode_text(b"\xF3\xA0\x81\x81 caf\xE9 \xC3\xA9"), "\u{e0041} caf\u{fffd} é");
    }

    #[test]
    fn a_byte_order_mark_names_the_encoding() {
        for content in [
            "\u{feff}né".into(),
            utf16("\u{feff}né", u16::to_le_bytes),
            utf16("\u{feff}né", u16::to_be_bytes),
        ] {
            assert_eq!(decode_text(&content), "né");
        }
    }

    #[test]
    fn an_edit_keeps_every_other_byte() {
        let edit =
            |content: &[u8]| Editable::open(content).map(|file| file.encode(&file.text.replace('a', "b")));
        assert_eq!(edit(b"\xEF\xBB\xBF\xE9 a \xC3\xA9").unwrap(), b"\xEF\xBB\xBF\xE9 b \xC3\xA9");
        for bytes in [u16::to_le_bytes, u16::to_be_bytes] {
            assert_eq!(edit(&utf16("\u{feff}é a", bytes)).unwrap(), utf16("\u{feff}é b", bytes));
        }
        assert_eq!(edit(b"\xFF\xFEa\0b"), None);
    }
}
