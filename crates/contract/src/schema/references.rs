//! Finds what a `$ref` points to, within the document alone.

use std::collections::BTreeMap;

use serde_json::Value;
use toolcanary_text::encodings::percent_decoded;

use super::assertions::entries;
use super::{MAX_SCHEMA_DEPTH, SchemaError};

/// A level of schema takes up to two of JSON, and its defaults and examples take more.
const MAX_JSON_DEPTH: usize = 3 * MAX_SCHEMA_DEPTH;

/// A subschema, and the resource that its own references are relative to.
#[derive(Clone, Copy)]
pub(super) struct Located<'d> {
    pub schema: &'d Value,
    pub resource: &'d Value,
}

impl<'d> Located<'d> {
    pub fn inner(self, schema: &'d Value) -> Self {
        let starts_resource = identifier(schema).is_some_and(|id| !id.starts_with('#'));
        Self { schema, resource: if starts_resource { schema } else { self.resource } }
    }
}

/// An index of all that a reference can name in one document.
pub(super) struct References<'d> {
    root: Located<'d>,
    resources: BTreeMap<&'d str, Located<'d>>,
    anchors: BTreeMap<&'d str, Located<'d>>,
    definitions: BTreeMap<&'d str, Located<'d>>,
}

impl<'d> References<'d> {
    pub fn index(root: Located<'d>) -> Result<Self, SchemaError> {
        let [resources, anchors, definitions] = Default::default();
        let mut index = Self { root, resources, anchors, definitions };
        index.visit(root, 0)?;
        Ok(index)
    }

    fn visit(&mut self, at: Located<'d>, depth: usize) -> Result<(), SchemaError> {
        if depth > MAX_JSON_DEPTH {
            return Err(SchemaError::TooDeep);
        }
        if let Some(id) = identifier(at.schema) {
            match id.strip_prefix('#') {
                Some(anchor) => self.anchors.entry(anchor).or_insert(at),
                None => self.resources.entry(last_segment(id.trim_end_matches('#'))).or_insert(at),
            };
        }
        for anchor in ["$anchor", "$dynamicAnchor"].iter().filter_map(|name| at.schema[name].as_str()) {
            self.anchors.entry(anchor).or_insert(at);
        }
        for (name, schema) in entries(at.schema, "$defs").chain(entries(at.schema, "definitions")) {
            self.definitions.entry(name).or_insert(at.inner(schema));
        }
        let values = at.schema.as_object().into_iter().flat_map(|object| object.values());
        for child in values.chain(at.schema.as_array().into_iter().flatten()) {
            self.visit(at.inner(child), depth + 1)?;
        }
        Ok(())
    }

    pub fn resolve(&self, from: Located<'d>, reference: &str) -> Option<Located<'d>> {
        let (address, fragment) = reference.split_once('#').unwrap_or((reference, ""));
        let resource = match address {
            "" => from.resource,
            _ => self.resources.get(last_segment(address))?.schema,
        };
        let fragment = percent_decoded(fragment);
        if !fragment.is_empty() && !fragment.starts_with('/') {
            return self.anchors.get(fragment.as_str()).copied();
        }
        [resource, self.root.schema]
            .into_iter()
            .find_map(|resource| Some(Located { resource, ..from }.inner(resource.pointer(&fragment)?)))
    }

    /// A definition of the same name elsewhere: generators often nest `$defs` without mending references.
    pub fn namesake(&self, reference: &str) -> Option<Located<'d>> {
        self.definitions.get(last_segment(reference)).copied()
    }
}

fn identifier(schema: &Value) -> Option<&str> {
    schema["$id"].as_str().or(schema["id"].as_str())
}

fn last_segment(address: &str) -> &str {
    address.rsplit('/').next().unwrap_or(address)
}
