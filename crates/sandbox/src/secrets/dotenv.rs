//! `.env` files. Whatever cannot be understood is replaced too.

use toolcanary_text::pattern;

use super::decoy::Disguiser;

const ASSIGNMENT: &str =
    r"^[\s&&[^\r\n]]*(#[# \t]*)?(?:(?:export|set|SET)[ \t]+)?([A-Za-z_][\w.-]*)[ \t]*(?:=|:[ \t])[ \t]*";
const QUOTED: &str = r#"(?s)^(?:"""(.*?)"""|"((?:[^"\\]|\\.)*)"|'([^']*)'|`([^`]*)`)"#;

fn split_line(text: &str) -> (&str, &str) {
    text.split_at(text.find(['\r', '\n']).unwrap_or(text.len()))
}

/// The last line of a base64 value looks like an assignment, and its "name" is part of the secret.
fn is_padded_base64(name: &str, value: &str) -> bool {
    value.trim().trim_matches(['=', '"', '\'']).is_empty()
        && name.contains(char::is_lowercase)
        && !name.contains('_')
}

pub(super) fn disguise(text: &str, disguiser: &mut Disguiser) -> String {
    let mut result = String::new();
    let mut rest = text;
    while !rest.is_empty() {
        let (line, after_line) = split_line(rest);
        let assignment =
            pattern!(ASSIGNMENT).captures(line).filter(|a| !is_padded_base64(&a[2], &line[a[0].len()..]));
        if let Some(assignment) = assignment {
            result += &assignment[0];
            // A quote in a comment never reaches past its line.
            let end = if assignment.get(1).is_some() { line.len() } else { rest.len() };
            let length =
                disguise_value(&assignment[2], &rest[assignment[0].len()..end], disguiser, &mut result);
            rest = &rest[assignment[0].len() + length..];
        } else {
            let is_comment = line.trim_start().starts_with('#');
            result += &if is_comment { disguiser.prose(line) } else { disguiser.secret("other text", line) };
            rest = after_line;
        }
        let next_line = rest.trim_start_matches(['\r', '\n']);
        result += &rest[..rest.len() - next_line.len()];
        rest = next_line;
    }
    result
}

/// Appends the disguise of the value that `text` starts with, up to a line's end. Returns the length used.
fn disguise_value(name: &str, text: &str, disguiser: &mut Disguiser, result: &mut String) -> usize {
    let quoted = pattern!(QUOTED)
        .captures(text)
        .and_then(|found| Some((found.iter().skip(1).flatten().next()?, found[0].len())));
    let (value, end) = match quoted {
        Some((inner, end)) => (inner.range(), end),
        None => {
            let line = split_line(text).0;
            let end = line[..line.find(" #").unwrap_or(line.len())].trim_end().len();
            (0..end, end)
        }
    };
    let trailer = split_line(&text[end..]).0;
    *result += &text[..value.start];
    let decoy = disguiser.value(name, &text[value.clone()]);
    // After a secret, some parsers take the "comment" for more of the value.
    let is_comment = trailer.trim_start().starts_with('#') && decoy == text[value.clone()];
    *result += &decoy;
    *result += &text[value.end..end];
    *result += &if is_comment { disguiser.prose(trailer) } else { disguiser.secret(name, trailer) };
    end + trailer.len()
}
