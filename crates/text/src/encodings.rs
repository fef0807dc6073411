//! The encodings that a value may travel in: base64, base32, hex, and escapes such as `%41`.

use std::ops::Range;

use data_encoding::{BASE32_NOPAD, BASE64_NOPAD, BASE64URL_NOPAD, HEXLOWER, HEXLOWER_PERMISSIVE, HEXUPPER};

use crate::pattern;

/// A shorter spelling turns up in other encoded data by chance.
const MIN_SPELLING: usize = 7;

pub fn percent_decoded(text: &str) -> String {
    percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned()
}

/// Reads base64 in either alphabet, with or without padding and line breaks.
pub fn from_base64(text: &str) -> Option<Vec<u8>> {
    let bare = text.replace(|it: char| it.is_whitespace() || it == '=', "");
    BASE64_NOPAD.decode(bare.replace('-', "+").replace('_', "/").as_bytes()).ok()
}

/// The text that a word stands for in hex, base32 or base64, if it is one of those.
pub fn decoded(word: &str) -> Option<String> {
    let hex = word.strip_prefix("0x").unwrap_or(word);
    let as_text = |bytes: Option<Vec<u8>>| String::from_utf8(bytes?).ok();
    as_text(HEXLOWER_PERMISSIVE.decode(hex.as_bytes()).ok())
        .or_else(|| as_text(BASE32_NOPAD.decode(word.as_bytes()).ok()))
        .or_else(|| as_text(from_base64(word)))
}

/// Each run of at least `min_length` ASCII characters that belong. The guard does this to every message, so it
/// looks at a run from its far end, and passes over most of an ordinary word.
pub fn long_runs(
    text: &str,
    min_length: usize,
    belongs: impl Fn(u8) -> bool,
) -> impl Iterator<Item = Range<usize>> {
    let bytes = text.as_bytes();
    let mut start = 0;
    std::iter::from_fn(move || {
        let is_outside = |byte: &u8| !byte.is_ascii() || !belongs(*byte);
        while let Some(outside) = bytes.get(start..start + min_length.max(1))?.iter().rposition(is_outside) {
            start += outside + 1;
        }
        let run =
            start..bytes[start..].iter().position(is_outside).map_or(bytes.len(), |length| start + length);
        start = run.end;
        Some(run)
    })
}

/// Each word of `text` that is at least `min_length` long and decodes to text, with its place.
pub fn encoded_words(text: &str, min_length: usize) -> Vec<(Range<usize>, String)> {
    let mut words = Vec::new();
    let belongs = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/' | b'_' | b'-');
    for range in long_runs(text, min_length, belongs) {
        let run = &text[range.clone()];
        if let Some(plain) = decoded(run) {
            words.push((range, plain));
            continue;
        }
        // In a URL or a name, these may end the code rather than belong to it.
        let mut start = range.start;
        for part in run.split(['/', '_', '-']) {
            if (min_length..run.len()).contains(&part.len()) {
                words.extend(decoded(part).map(|plain| (start..start + part.len(), plain)));
            }
            start += part.len() + 1;
        }
    }
    words
}

/// What shows of `value` when a text that holds it is written in hex or base64, wherever in that text it
/// starts.
pub fn spellings(value: &str) -> Vec<String> {
    let mut all = vec![HEXLOWER.encode(value.as_bytes()), HEXUPPER.encode(value.as_bytes())];
    for rest in (0..3).filter_map(|skipped| value.as_bytes().get(skipped..)) {
        let whole_groups = &rest[..rest.len() / 3 * 3];
        all.extend([BASE64_NOPAD.encode(whole_groups), BASE64URL_NOPAD.encode(whole_groups)]);
    }
    all.retain(|spelling| spelling.len() >= MIN_SPELLING);
    all.dedup();
    all
}

/// A text with its escapes undone, which remembers where each part came from.
pub struct Unescaped {
    pub text: String,
    /// Where each escape stands: in `text`, and in the source.
    escapes: Vec<(Range<usize>, Range<usize>)>,
}

impl Unescaped {
    /// Undoes one layer of `%41`, `\x41`, `\u0041`, `\"`, `&#x41;`, `&#65;` and `&amp;`.
    pub fn of(source: &str) -> Self {
        let escapes = pattern!(
            r#"(?-u)(?:%[[:xdigit:]]{2})+|(?:\\u[[:xdigit:]]{4})+|\\x[[:xdigit:]]{2}|\\[\\"'/nrt]"#,
            r#"|&#x[[:xdigit:]]{1,6};?|&#\d{1,7};?|&(?:amp|lt|gt|quot|apos);"#
        );
        // Most texts have no escape, which is far quicker to see without the pattern.
        if !['%', '\\', '&'].iter().any(|lead| source.contains(*lead)) {
            return Self { text: source.to_owned(), escapes: Vec::new() };
        }
        let mut unescaped = Self { text: String::new(), escapes: Vec::new() };
        let mut done = 0;
        for escape in escapes.find_iter(source) {
            unescaped.text.push_str(&source[done..escape.start()]);
            let start = unescaped.text.len();
            unescaped.text.push_str(&unescape(escape.as_str()));
            unescaped.escapes.push((start..unescaped.text.len(), escape.range()));
            done = escape.end();
        }
        unescaped.text.push_str(&source[done..]);
        unescaped
    }

    /// How many escapes were undone. A run of percent signs counts as one.
    pub fn count(&self) -> usize {
        self.escapes.len()
    }

    /// The part of the source that a part of the text came from, widened to whole escapes.
    pub fn source_of(&self, range: Range<usize>) -> Range<usize> {
        let last_before = |offset: usize| {
            self.escapes[..self.escapes.partition_point(|(plain, _)| plain.start < offset)].last()
        };
        let start = match last_before(range.start) {
            Some((plain, source)) if range.start < plain.end => source.start,
            Some((plain, source)) => source.end + (range.start - plain.end),
            None => range.start,
        };
        let end = last_before(range.end)
            .map_or(range.end, |(plain, source)| source.end + range.end.saturating_sub(plain.end));
        start..end
    }
}

fn unescape(escape: &str) -> String {
    let number = |digits: &str, radix| u32::from_str_radix(digits.trim_end_matches(';'), radix).ok();
    let character =
        |digits, radix| number(digits, radix).and_then(char::from_u32).unwrap_or('\u{fffd}').into();
    match escape.as_bytes() {
        [b'%', ..] => percent_decoded(escape),
        [b'\\', b'u', ..] => {
            let units: Vec<u16> =
                escape.split("\\u").filter_map(|it| number(it, 16)).map(|it| it as u16).collect();
            String::from_utf16_lossy(&units)
        }
        [b'\\', b'x', ..] => character(&escape[2..], 16),
        [b'&', b'#', b'x', ..] => character(&escape[3..], 16),
        [b'&', b'#', ..] => character(&escape[2..], 10),
        _ => match escape {
            "\\n" => "\n",
            "\\r" => "\r",
            "\\t" => "\t",
            "&amp;" => "&",
            "&lt;" => "<",
            "&gt;" => ">",
            "&quot;" => "\"",
            "&apos;" => "'",
            quoted => &quoted[1..],
        }
        .to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_known_in_base64_wherever_it_starts() {
        for lead in ["", "a", "ab"] {
            let encoded = BASE64_NOPAD.encode(format!("{lead}made-up-secret-1!").as_bytes());
            assert!(spellings("made-up-secret-1").iter().any(|it| encoded.contains(it)), "{lead}");
        }
    }

    #[test]
    fn an_unescaped_part_is_traced_to_its_source() {
        let source = r"é%20p%40ss\u00e9&amp;x &#65;\n!";
        let plain = Unescaped::of(source);
        assert_eq!(plain.text, "é p@ssé&x A\n!");
        let start = plain.text.find("p@").unwrap();
        assert_eq!(&source[plain.source_of(start..start + "p@ssé&x".len())], r"p%40ss\u00e9&amp;x");
    }

    #[test]
    fn encoded_words_are_found_inside_a_url() {
        let url = format!("https://a.test/in/{}/x", HEXLOWER.encode(b"plain words"));
        let words = encoded_words(&url, 12);
        assert_eq!(words, [(18..40, "plain words".to_owned())]);
        assert_eq!(encoded_words("é→cGxhaW4gd29yZHM=é", 12), [(5..20, "plain words".to_owned())]);
    }
}
