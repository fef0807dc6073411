//! Undoes the encodings that code is hidden in. A text that is not UTF-8 has a character for each byte.

use std::io::Read;

use data_encoding::{BASE32_NOPAD, HEXLOWER_PERMISSIVE};
use flate2::read::{DeflateDecoder, GzDecoder, ZlibDecoder};
use toolcanary_text::encodings::{from_base64, percent_decoded};

use super::Flow;
use super::value::{Value, is_hole};
use crate::code::act::Origin;

const MAX_UNPACKED_BYTES: u64 = 1 << 20;

#[derive(Clone, Copy, PartialEq)]
pub enum Encoding {
    Base64,
    Base32,
    Hex,
    Percent,
    Rot13,
    Reversed,
    Compressed,
    /// The number of one character.
    Code,
    /// A cipher, or any other that is not worked out.
    Other,
}

impl Encoding {
    /// The encoding that an argument such as `"base64"` names.
    pub fn named(name: &str) -> Option<Self> {
        Some(match name.to_lowercase().replace(['_', '-'], "").trim_end_matches("codec") {
            "base64" | "base64url" => Self::Base64,
            "base32" => Self::Base32,
            "hex" => Self::Hex,
            "rot13" => Self::Rot13,
            "zlib" | "zip" => Self::Compressed,
            _ => return None,
        })
    }

    fn decode(self, text: &str) -> Option<String> {
        let bare = || text.replace(|it: char| it.is_whitespace() || it == '=', "");
        let bytes = match self {
            Self::Base64 => from_base64(text)?,
            Self::Base32 => BASE32_NOPAD.decode(bare().as_bytes()).ok()?,
            Self::Hex => HEXLOWER_PERMISSIVE.decode(bare().as_bytes()).ok()?,
            Self::Percent => return Some(percent_decoded(text)),
            Self::Rot13 => return Some(text.chars().map(rotated).collect()),
            Self::Reversed => return Some(text.chars().rev().collect()),
            Self::Compressed => unpacked(&text.chars().map(|it| it as u8).collect::<Vec<u8>>())?,
            Self::Code => return Some(char::from_u32(number(text)?)?.into()),
            Self::Other => return None,
        };
        Some(
            String::from_utf8(bytes)
                .unwrap_or_else(|error| error.into_bytes().into_iter().map(char::from).collect()),
        )
    }
}

fn number(text: &str) -> Option<u32> {
    text.strip_prefix("0x").map_or(text.parse().ok(), |digits| u32::from_str_radix(digits, 16).ok())
}

fn rotated(letter: char) -> char {
    match letter {
        'a'..='m' | 'A'..='M' => char::from(letter as u8 + 13),
        'n'..='z' | 'N'..='Z' => char::from(letter as u8 - 13),
        other => other,
    }
}

fn unpacked(packed: &[u8]) -> Option<Vec<u8>> {
    let readers: [Box<dyn Read>; 3] = [
        Box::new(ZlibDecoder::new(packed)),
        Box::new(GzDecoder::new(packed)),
        Box::new(DeflateDecoder::new(packed)),
    ];
    readers.into_iter().find_map(|reader| {
        let mut bytes = Vec::new();
        reader.take(MAX_UNPACKED_BYTES).read_to_end(&mut bytes).ok().map(|_| bytes)
    })
}

impl Flow<'_> {
    /// What cannot be worked out keeps its origins, and counts as hidden if the code itself holds it.
    pub(super) fn decode(&mut self, value: &Value, encoding: Encoding) -> Value {
        let is_hidden = self.holes.origins(value).is_empty() && value.holds_a_blob();
        let rest = if is_hidden { self.holes.of(Origin::Decoded) } else { value.opaque() };
        let plain = value.flat_map(|text| {
            let decoded = if text.contains(is_hole) { None } else { encoding.decode(text) };
            decoded.or_else(|| rest.texts().first().map(|it| it.to_string()))
        });
        plain.decoded()
    }
}
