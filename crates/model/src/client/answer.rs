//! Holds a model's text to the schema, whether or not its server did.

use jsonschema::error::ValidationErrorKind;
use serde_json::Value;
use toolcanary_text::shorten;

use super::fault::Fault;

pub(crate) fn parse(text: &str, schema: &Value) -> Result<Value, Fault> {
    // Local models think aloud, and put fences around their JSON.
    let text = text.rsplit_once("</think>").map_or(text, |(_, rest)| rest);
    let object = text.find('{').map(|start| &text[start..]);
    let first = object.and_then(|it| serde_json::Deserializer::from_str(it).into_iter().next()?.ok());
    let not_json = || Fault::Malformed(format!("it is not JSON: {:?}", shorten(text.trim(), 120)));
    fitted(first.ok_or_else(not_json)?, schema)
}

/// A text that is too long is cut. A list that is too long stays whole, so that no proposal is lost.
pub(crate) fn fitted(mut answer: Value, schema: &Value) -> Result<Value, Fault> {
    cut(&mut answer, schema);
    let validator = jsonschema::validator_for(schema).map_err(|error| Fault::Malformed(error.to_string()))?;
    let fault =
        validator.iter_errors(&answer).find(|it| !matches!(it.kind(), ValidationErrorKind::MaxItems { .. }));
    match fault.map(|it| shorten(&it.to_string(), 200)) {
        Some(fault) => Err(Fault::Malformed(fault)),
        None => Ok(answer),
    }
}

fn cut(value: &mut Value, schema: &Value) {
    match value {
        Value::String(text) => {
            *text = text
                .chars()
                .take(schema["maxLength"].as_u64().map_or(usize::MAX, |max| max as usize))
                .collect()
        }
        Value::Array(items) => {
            for item in items {
                cut(item, &schema["items"]);
            }
        }
        Value::Object(fields) => {
            fields.retain(|name, _| schema["properties"].get(name).is_some());
            // Where no server enforces the schema, a model leaves out a text that it has nothing to put in.
            let properties = schema["properties"].as_object().into_iter().flatten();
            for (name, _) in properties.filter(|(_, it)| it["maxLength"].is_number()) {
                fields.entry(name).or_insert_with(|| "".into());
            }
            for (name, field) in fields {
                cut(field, &schema["properties"][name]);
            }
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use toolcanary_report::AnswerSchema;

    use super::*;

    #[test]
    fn json_is_taken_from_what_surrounds_it_and_must_fit() {
        let shape = AnswerSchema::record([
            ("words", AnswerSchema::list(2, AnswerSchema::text(3))),
            ("mood", AnswerSchema::one_of(["up"])),
        ]);
        let parse = |text: &str| parse(text, shape.as_json());
        let answer = json!({"words": ["abcd", "é", "c"], "mood": "up", "x": 1});
        let wrapped = format!("<think>{{no}}</think>```json\n{answer}\n```");
        assert_eq!(parse(&wrapped).unwrap(), json!({"words": ["abc", "é", "c"], "mood": "up"}));
        for text in ["", "No.", "{\"words\": [", r#"{"words": []}"#, r#"{"words": [], "mood": "down"}"#] {
            assert!(matches!(parse(text), Err(Fault::Malformed(_))), "{text}");
        }
    }
}
