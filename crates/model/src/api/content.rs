//! The text in content of any shape.
//!
//! Every string counts as text unless it is known to be something else, so a new kind of block is read too.

use std::borrow::Cow;

use serde_json::Value;
use toolcanary_protocol::exact;
use toolcanary_text::encodings::from_base64;

/// These hold the API's own words, such as a block's type.
const LABELS: &[&str] =
    &["type", "id", "role", "status", "detail", "media_type", "ttl", "execution", "tool_name"];
/// No label or id is longer.
const MAX_WORD_BYTES: usize = 128;
/// A shorter word may be one of an API's choices, and stays where a text is overwritten.
const MAX_KEPT_BYTES: usize = 32;
/// Fields beside the first that is held back get this, since some may not be empty.
const HELD_BACK: &str = "[held back]";

/// All that a model would read of it. Images, sound, PDF files and what is encrypted give nothing.
pub(super) fn text_in(content: &Value) -> String {
    let content = exact::plain(content);
    // An agent's own record, which is judged as JSON.
    if !matches!(&*content, Value::Null | Value::String(_) | Value::Array(_)) && content.get("type").is_none()
    {
        return content.to_string();
    }
    let mut texts = Vec::new();
    collect("", &content, &mut texts);
    texts.join("\n")
}

fn collect<'a>(key: &str, value: &'a Value, texts: &mut Vec<Cow<'a, str>>) {
    match value {
        Value::String(text) => texts.extend(readable(key, text)),
        Value::Array(parts) => {
            for part in parts {
                collect(key, part, texts);
            }
        }
        Value::Object(fields) => {
            for (key, field) in fields {
                if !is_word(key) {
                    texts.push(key.into());
                }
                match field.as_str() {
                    Some(data) if is_encoded(key, data, value) => texts.extend(decoded(data).map(Cow::from)),
                    _ => collect(key, field, texts),
                }
            }
        }
        _ => {}
    }
}

fn readable<'a>(key: &str, text: &'a str) -> Option<Cow<'a, str>> {
    let is_label = (LABELS.contains(&key) || key.ends_with("_id")) && is_word(text);
    let is_sealed = (key.starts_with("encrypted_") || key == "signature") && is_unbroken(text);
    (!text.is_empty() && !is_label && !is_sealed).then(|| text.into())
}

/// Whether the field of this object holds a file in base64.
fn is_encoded(key: &str, data: &str, holder: &Value) -> bool {
    let is_url = key.ends_with("url") && data.starts_with("data:") && data.contains(";base64,");
    let is_data = key == "data" && (holder["type"] == "base64" || holder["format"].is_string());
    is_url || is_data || key == "file_data"
}

/// A file's text, whatever type it claims to have.
fn decoded(data: &str) -> Option<String> {
    let bare = data.split_once(";base64,").map_or(data, |(_, data)| data);
    // The start tells an image, which may be megabytes long, from a text.
    let start: String = bare.chars().filter(|it| !matches!(it, '\r' | '\n')).take(1024).collect();
    let Some(start) = from_base64(&start).filter(|_| is_unbroken(&start)) else {
        return Some(data.to_owned());
    };
    let start = String::from_utf8_lossy(&start);
    let odd = start.chars().filter(|it| matches!(it, '\u{fffd}' | '\0')).count();
    if odd * 10 > start.chars().count() || start.starts_with("%PDF-") {
        return None;
    }
    Some(
        from_base64(bare).map_or_else(|| data.to_owned(), |text| String::from_utf8_lossy(&text).into_owned()),
    )
}

fn is_word(text: &str) -> bool {
    text.len() <= MAX_WORD_BYTES && text.bytes().all(|it| it.is_ascii_alphanumeric() || b"_-./".contains(&it))
}

fn is_unbroken(text: &str) -> bool {
    text.bytes().all(|it| it.is_ascii_graphic())
}

/// Puts `text` in the place of all that the content says. Its fields and their types stay.
pub(super) fn overwrite(content: &mut Value, text: &str) {
    if content.is_string() {
        *content = text.into();
        return;
    }
    let mut places = Vec::new();
    find_texts("", content, &mut places);
    let longest = places.iter().map(|it| it.len()).max();
    let mut text = Some(text);
    for place in places {
        *place = text.take_if(|_| Some(place.len()) == longest).unwrap_or(HELD_BACK).to_owned();
    }
}

/// Leaves the texts to be overwritten in `places`, and empties what cannot take a sentence.
fn find_texts<'a>(key: &str, value: &'a mut Value, places: &mut Vec<&'a mut String>) {
    if exact::wrapped(value).is_some_and(|json| json.starts_with(['[', '{'])) {
        *value = Value::Null;
    }
    if exact::wrapped(value).is_some() {
        return;
    }
    let is_encoded_text = |(key, field): (&String, &Value)| {
        let data = field.as_str().filter(|data| is_encoded(key, data, value))?;
        Some((key.clone(), decoded(data).is_some()))
    };
    let files: Vec<_> = value.as_object().into_iter().flatten().filter_map(is_encoded_text).collect();
    match value {
        Value::String(text)
            if is_word(text) && text.len() <= MAX_KEPT_BYTES || readable(key, text).is_none() => {}
        Value::String(text) if key.ends_with("url") => *text = "https://held-back.test/".to_owned(),
        Value::String(text) => places.push(text),
        Value::Array(parts) => {
            for part in parts {
                find_texts(key, part, places);
            }
        }
        Value::Object(fields) => {
            fields.retain(|key, _| is_word(key));
            for (key, field) in fields {
                match files.iter().find(|(own, _)| own == key) {
                    // "[held back]" in base64.
                    Some((_, true)) if key == "data" => *field = "W2hlbGQgYmFja10=".into(),
                    Some((_, true)) => *field = "data:text/plain;base64,W2hlbGQgYmFja10=".into(),
                    Some((_, false)) => {}
                    None => find_texts(key, field, places),
                }
            }
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn all_but_labels_and_media_is_read_and_overwritten() {
        let image =
            json!({"type": "image", "source": {"type": "base64", "data": "iVBORw0KGgoAAAANSUhEUg=="}});
        let mut content = json!([
            image,
            {"type": "new", "kind": "page", "body": {"lines": ["Two words", "The longest of them"]}, "a key": 1},
            {"type": "input_file", "file_data": "data:text/plain;base64,SW4gYSBmaWxl"},
            {"type": "text", "id": "Not an id", "encrypted_content": "AAAA+/=="},
        ]);
        assert_eq!(text_in(&content), "page\nTwo words\nThe longest of them\na key\nIn a file\nNot an id");
        overwrite(&mut content, "Gone.");
        assert_eq!(text_in(&content), "page\n[held back]\nGone.\n[held back]\n[held back]");
        assert_eq!(content[0], image);
    }
}
