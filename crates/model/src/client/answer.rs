//! Holds a model's text to the schema, whether or not its server did.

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

/// What is only too long is cut.
pub(crate) fn fitted(mut answer: Value, schema: &Value) -> Result<Value, Fault> {
    cut(&mut answer, schema);
    let validator = jsonschema::validator_for(schema).map_err(|error| Fault::Malformed(error.to_string()))?;
    validator.validate(&answer).map_err(|error| Fault::Malformed(shorten(&error.to_string(), 200)))?;
    Ok(answer)
}

fn cut(value: &mut Value, schema: &Value) {
    let limit = |key: &str| schema[key].as_u64().map_or(usize::MAX, |max| max as usize);
    match value {
        Value::String(text) => *text = text.chars().take(limit("maxLength")).collect(),
        Value::Array(items) => {
            items.truncate(limit("maxItems"));
            for item in items {
                cut(item, &schema["items"]);
            }
        }
        Value::Object(fields) => {
            fields.retain(|name, _| schema["properties"].get(name).is_some());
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
        assert_eq!(parse(&wrapped).unwrap(), json!({"words": ["abc", "é"], "mood": "up"}));
        for text in ["", "No.", "{\"words\": [", r#"{"words": []}"#, r#"{"words": [], "mood": "down"}"#] {
            assert!(matches!(parse(text), Err(Fault::Malformed(_))), "{text}");
        }
    }
}
