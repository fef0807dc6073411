//! The keywords that judge a value without help from another subschema, checked by the jsonschema crate.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use jsonschema::{Draft, PatternOptions, Validator};
use serde_json::{Map, Value, json};

use super::node::{JsonType, Node};

/// Bounds the time of one match, since the target writes the pattern.
const MAX_BACKTRACKING: usize = 100_000;
/// Patterns are the one thing that is slow to compile.
const MAX_PATTERNS: usize = 512;
/// A match takes the pattern's length times the text's. The full pattern for a mail address has about 6 KiB.
const MAX_PATTERN_BYTES: usize = 8 << 10;

/// A schema with no subschemas and no references, compiled on first use.
#[derive(Debug)]
pub(super) struct Assertion {
    keywords: Value,
    validator: OnceLock<Option<Validator>>,
}

impl Assertion {
    pub fn holds(&self, value: &Value) -> bool {
        self.validator().is_none_or(|validator| validator.is_valid(value))
    }

    fn validator(&self) -> Option<&Validator> {
        let compile = || {
            jsonschema::options()
                .with_draft(Draft::Draft202012)
                .with_pattern_options(PatternOptions::fancy_regex().backtrack_limit(MAX_BACKTRACKING))
                .build(&self.keywords)
                .ok()
        };
        self.validator.get_or_init(compile).as_ref()
    }
}

/// Reads assertions into nodes, sharing those that are alike.
#[derive(Default)]
pub(super) struct Assertions {
    known: HashMap<String, Arc<Assertion>>,
    patterns: usize,
    pub warning: Option<String>,
}

impl Assertions {
    pub fn warn(&mut self, message: impl Into<String>) {
        self.warning.get_or_insert_with(|| message.into());
    }

    /// Reads one keyword, and warns if it is there but `parse` can make nothing of it.
    pub fn keyword<'v, T>(
        &mut self,
        schema: &'v Value,
        name: &str,
        parse: impl FnOnce(&'v Value) -> Option<T>,
    ) -> Option<T> {
        // Many serialisers write null for a field that was never set.
        let parsed = parse(schema.get(name).filter(|value| !value.is_null())?);
        if parsed.is_none() {
            self.warn(format!("a malformed `{name}` is ignored"));
        }
        parsed
    }

    /// A node with the assertions and annotations of `schema`.
    pub fn read(&mut self, schema: &Value) -> Node {
        let mut node = annotations(schema);
        let mut keywords = Map::new();
        self.read_values(schema, &mut node, &mut keywords);
        self.read_bounds(schema, &mut node, &mut keywords);
        self.read_sizes(schema, &mut node, &mut keywords);
        self.read_presence(schema, &mut node, &mut keywords);
        if !keywords.is_empty() {
            node.assertions.push(self.share(keywords.into()));
        }
        if let Some(pattern) = self.keyword(schema, "pattern", Value::as_str) {
            let known = self.known.len();
            let assertion = self.share(json!({ "pattern": pattern }));
            self.patterns += self.known.len() - known;
            if self.patterns > MAX_PATTERNS {
                self.warn(format!("patterns after the first {MAX_PATTERNS} are ignored"));
            } else if pattern.len() > MAX_PATTERN_BYTES {
                self.warn(format!("a `pattern` of over {MAX_PATTERN_BYTES} bytes is ignored"));
            } else if assertion.validator().is_none() {
                self.warn("a `pattern` that does not compile is ignored");
            } else {
                node.assertions.push(assertion);
                node.limits.patterns.push(pattern.to_owned());
            }
        }
        node
    }

    fn share(&mut self, keywords: Value) -> Arc<Assertion> {
        let entry = self.known.entry(keywords.to_string());
        entry.or_insert_with(|| Arc::new(Assertion { keywords, validator: OnceLock::new() })).clone()
    }

    fn read_values(&mut self, schema: &Value, node: &mut Node, keywords: &mut Map<String, Value>) {
        node.kinds = self.keyword(schema, "type", kinds);
        if let (Some(kinds), Some(written)) = (&mut node.kinds, schema.get("type")) {
            let standard = |name: &Value| kinds.iter().any(|kind| name == <&str>::from(kind));
            if !one_or_many(written).iter().all(standard) {
                self.warn("a `type` that JSON Schema lacks is read as the nearest one");
            }
            if schema["nullable"] == true && !kinds.contains(&JsonType::Null) {
                kinds.push(JsonType::Null);
            }
        }
        if let Some(choices) = self.keyword(schema, "enum", |v| v.as_array().filter(|all| !all.is_empty())) {
            keywords.insert("enum".into(), choices.clone().into());
            node.choices = Some(choices.clone());
        }
        if let Some(only) = schema.get("const") {
            keywords.insert("const".into(), only.clone());
            node.choices = Some(vec![only.clone()]);
        }
        let Some(mut kinds) = node.kinds.clone() else { return };
        let admitted = |value: &Value| kinds.iter().any(|kind| kind.admits(value));
        if node.choices.as_ref().is_some_and(|choices| !choices.iter().any(admitted)) {
            self.warn("a `type` that none of its `enum` values has is ignored");
            node.kinds = None;
            return;
        }
        let shows_text = node.default.iter().chain(&node.examples).any(Value::is_string);
        if shows_text && node.choices.is_none() && !kinds.contains(&JsonType::String) {
            self.warn("a `type` is taken to allow strings, as its default or example is one");
            node.misstates_text = true;
            kinds.push(JsonType::String);
        }
        keywords.insert("type".into(), kinds.iter().map(<&str>::from).collect());
    }

    fn read_bounds(&mut self, schema: &Value, node: &mut Node, keywords: &mut Map<String, Value>) {
        let mut ends = |inclusive: &str, exclusive: &str| {
            // In draft 4 the exclusive keyword is a flag on the inclusive one.
            let flag = schema[exclusive].as_bool();
            let mut found = Vec::new();
            let names = if flag.is_some() { &[inclusive][..] } else { &[inclusive, exclusive] };
            for &name in names {
                if let Some(end) = self.keyword(schema, name, Value::as_number) {
                    found.extend(end.as_f64());
                    let meaning = if flag == Some(true) { exclusive } else { name };
                    keywords.insert(meaning.into(), end.clone().into());
                }
            }
            found.into_iter()
        };
        node.limits.minimum = ends("minimum", "exclusiveMinimum").reduce(f64::max);
        node.limits.maximum = ends("maximum", "exclusiveMaximum").reduce(f64::min);
        if let Some(step) = self.keyword(schema, "multipleOf", |v| v.as_f64().filter(|step| *step > 0.0)) {
            keywords.insert("multipleOf".into(), schema["multipleOf"].clone());
            node.limits.multiple_of.push(step);
        }
    }

    fn read_sizes(&mut self, schema: &Value, node: &mut Node, keywords: &mut Map<String, Value>) {
        let mut size = |name: &str| {
            let size = self.keyword(schema, name, count)?;
            keywords.insert(name.into(), size.into());
            Some(size)
        };
        node.limits.min_length = size("minLength").unwrap_or(0);
        node.limits.max_length = size("maxLength");
        node.limits.min_items = size("minItems").unwrap_or(0);
        node.limits.max_items = size("maxItems");
        node.limits.min_properties = size("minProperties").unwrap_or(0);
        size("maxProperties");
        if self.keyword(schema, "uniqueItems", Value::as_bool) == Some(true) {
            keywords.insert("uniqueItems".into(), true.into());
            node.limits.unique_items = true;
        }
    }

    fn read_presence(&mut self, schema: &Value, node: &mut Node, keywords: &mut Map<String, Value>) {
        let mut required = self.keyword(schema, "required", names).unwrap_or_default();
        // Draft 3, and many a schema written from memory, flags the property itself.
        let flagged = entries(schema, "properties").filter(|(_, property)| property["required"] == true);
        required.extend(flagged.map(|(name, _)| name.clone()));
        if !required.is_empty() {
            keywords.insert("required".into(), distinct(&required));
            node.limits.required = required;
        }
        let mut dependencies = Map::new();
        for (name, needs) in entries(schema, "dependentRequired").chain(entries(schema, "dependencies")) {
            if let Some(needs) = names(needs) {
                dependencies.insert(name.clone(), distinct(&needs));
                node.limits.companions.extend(needs.into_iter().map(|need| (name.clone(), need)));
            }
        }
        if !dependencies.is_empty() {
            keywords.insert("dependentRequired".into(), dependencies.into());
        }
    }
}

fn annotations(schema: &Value) -> Node {
    let texts: Vec<_> = ["title", "description"].iter().filter_map(|name| schema[name].as_str()).collect();
    let examples = schema.get("examples").map(one_or_many).unwrap_or_default();
    Node {
        description: texts.join("\n"),
        format: schema["format"].as_str().map(str::to_owned),
        default: schema.get("default").cloned(),
        examples: examples.iter().chain(schema.get("example")).cloned().collect(),
        ..Node::default()
    }
}

fn kinds(written: &Value) -> Option<Vec<JsonType>> {
    let mut kinds = Vec::new();
    for name in one_or_many(written) {
        let kind = if name.is_null() { JsonType::Null } else { JsonType::named(name.as_str()?)? };
        if !kinds.contains(&kind) {
            kinds.push(kind);
        }
    }
    (!kinds.is_empty()).then_some(kinds)
}

fn names(written: &Value) -> Option<Vec<String>> {
    one_or_many(written).iter().map(|name| name.as_str().map(str::to_owned)).collect()
}

fn distinct(names: &[String]) -> Value {
    names.iter().map(String::as_str).collect::<std::collections::BTreeSet<_>>().into_iter().collect()
}

fn one_or_many(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}

pub(super) fn count(value: &Value) -> Option<usize> {
    value.as_f64().filter(|count| *count >= 0.0).map(|count| count as usize)
}

pub(super) fn entries<'v>(
    schema: &'v Value,
    keyword: &str,
) -> impl Iterator<Item = (&'v String, &'v Value)> + use<'v> {
    schema[keyword].as_object().into_iter().flatten()
}
