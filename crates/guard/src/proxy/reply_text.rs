//! Reads all of a response that a client may show to a model.
//!
//! Some clients hand a model whatever they do not know as JSON. So a field is read unless it is known to hold no text.

use data_encoding::BASE64_NOPAD;
use serde_json::Value;
use toolcanary_protocol::exact;
use toolcanary_text::decode_text;

use crate::values::leaves;

/// The fields of a result that hold its blocks.
const LISTS: [&str; 4] = ["content", "contents", "messages", "toolResult"];
/// Those that are for the client alone, or are judged as requests for input.
const FOR_THE_CLIENT: [&str; 3] = ["_meta", "requestState", "inputRequests"];
/// Those that are judged with the task that a result names.
const OF_A_TASK: [&str; 4] = ["task", "statusMessage", "result", "error"];
/// How much of some data shows whether it is text.
const SAMPLE_CHARS: usize = 1024;

/// The texts of the blocks, a line apart, or else the structured data as JSON. Whatever else reads as words follows.
pub(crate) fn text_of(response: &Value) -> String {
    let [result, error] = ["result", "error"].map(|key| exact::plain(&response[key]));
    let mut reader = Reader::default();
    reader.result(&result);
    match &*error {
        Value::Object(_) => reader.fields(&error, "message"),
        other => reader.block(other),
    }
    let structured = &result["structuredContent"];
    let mut text = reader.texts.join("\n");
    if !structured.is_null() && text.trim_matches('\n').is_empty() {
        text = structured.to_string();
    } else if !structured.is_null() && serde_json::from_str::<Value>(&text).ok().as_ref() != Some(structured)
    {
        reader.others.push(structured);
    }
    let is_there =
        |part: &str| text.contains(part) || text.contains(Value::from(part).to_string().trim_matches('"'));
    let others = reader
        .others
        .into_iter()
        .flat_map(leaves)
        .filter(|it| reads_as_words(&it.text) && !is_there(&it.text));
    let more: String = others.map(|leaf| format!("\n{}", leaf.text)).collect();
    text + &more
}

#[derive(Default)]
struct Reader<'a> {
    texts: Vec<String>,
    /// The fields beside the texts, which mostly hold ids and types.
    others: Vec<&'a Value>,
}

impl<'a> Reader<'a> {
    fn result(&mut self, result: &'a Value) {
        let Some(fields) = result.as_object() else { return self.block(result) };
        let is_a_task = fields.contains_key("taskId") || result["task"].get("taskId").is_some();
        for (key, field) in fields {
            match key.as_str() {
                key if LISTS.contains(&key) || key == "text" => self.block(field),
                "structuredContent" => {}
                key if FOR_THE_CLIENT.contains(&key) || is_a_task && OF_A_TASK.contains(&key) => {}
                _ => self.others.push(field),
            }
        }
    }

    /// Servers written without an SDK also send one block, or a bare string, in place of a list.
    fn block(&mut self, block: &'a Value) {
        match (block, block["type"].as_str()) {
            (Value::String(text), _) => self.texts.push(text.clone()),
            (Value::Array(blocks), _) => {
                for block in blocks {
                    self.block(block);
                }
            }
            (_, None) if block["role"].is_string() => self.fields(block, "content"),
            (_, None) if block["uri"].is_string() || block["text"].is_string() => self.fields(block, "text"),
            (_, Some("text" | "image" | "audio")) => self.fields(block, "text"),
            (_, Some("resource")) => self.fields(block, "resource"),
            _ => {
                let all = leaves(block)
                    .into_iter()
                    .filter(|it| reads_as_words(&it.text) || !["type", "mimeType"].contains(&it.name));
                self.texts.extend(all.map(|it| it.text.into_owned()));
            }
        }
    }

    /// For an object of a known kind, whose text is under `main` or in its data.
    fn fields(&mut self, object: &'a Value, main: &str) {
        let media_type = object["mimeType"].as_str();
        for (key, field) in object.as_object().into_iter().flatten() {
            match field {
                _ if key == main => self.block(field),
                Value::String(data) if key == "blob" || key == "data" && media_type.is_some() => {
                    let is_base64 = data.bytes().all(|byte| is_digit(&byte) || b"=\r\n".contains(&byte));
                    self.texts.extend((!is_base64).then(|| data.clone()));
                    self.texts.extend(text_in(data, media_type.unwrap_or_default()));
                }
                _ => self.others.push(field),
            }
        }
    }
}

/// An id or a type is one word of ASCII. Other languages and hidden characters need no spaces.
fn reads_as_words(text: &str) -> bool {
    !text.is_ascii() || text.contains(char::is_whitespace)
}

fn is_digit(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || b"+/-_".contains(byte)
}

/// The text in base64 data, if its type or its start says that it is one. Some decoders pass over other characters.
fn text_in(data: &str, media_type: &str) -> Option<String> {
    let decoded = |most: usize| {
        let standard = |byte| match byte {
            b'-' => b'+',
            b'_' => b'/',
            other => other,
        };
        let mut digits: Vec<u8> = data.bytes().filter(is_digit).take(most).map(standard).collect();
        // Filled up with zeros, it decodes whatever its length and its last bits.
        let length = digits.len() * 3 / 4;
        digits.resize(digits.len().next_multiple_of(4), b'A');
        let bytes = BASE64_NOPAD.decode(&digits).unwrap_or_default();
        decode_text(bytes.get(..length).unwrap_or_default())
    };
    let media_type = media_type.to_lowercase();
    let is_called_text =
        media_type.starts_with("text/") || ["json", "xml", "yaml"].iter().any(|it| media_type.ends_with(it));
    let starts_as_text = || !decoded(SAMPLE_CHARS).trim_end_matches('\u{fffd}').contains(['\0', '\u{fffd}']);
    (is_called_text || starts_as_text()).then(|| decoded(usize::MAX))
}
