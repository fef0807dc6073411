//! The keys of an object: those that its shape declares, and the entries of a map.

use serde_json::{Map, Value};
use toolcanary_contract::schema::{Segment, Shape};

pub type Object = Map<String, Value>;

/// A property that must be there because another one is.
pub fn missing_companion<'s>(shape: &'s Shape, object: &Object) -> Option<&'s String> {
    let mut pairs = shape.limits.companions.iter();
    pairs
        .find(|(name, other)| object.contains_key(name) && !object.contains_key(other))
        .map(|(_, other)| other)
}

pub fn is_declared(shape: &Shape, key: &str) -> bool {
    shape.properties.iter().any(|name| name == key)
}

pub fn step_to(shape: &Shape, key: &str) -> Segment {
    if is_declared(shape, key) { Segment::Property(key.to_owned()) } else { Segment::AnyValue }
}

/// The order that lets a position find a map's entry without the schema.
pub fn undeclared_first(shape: &Shape, object: Object) -> Object {
    let (declared, mut others): (Object, Object) =
        object.into_iter().partition(|(key, _)| is_declared(shape, key));
    others.extend(declared);
    others
}
