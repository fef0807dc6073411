//! The keys of an object: those that its shape declares, and the entries of a map.

use serde_json::{Map, Value};
use toolcanary_contract::schema::{Position, Segment, Shape};

pub type Object = Map<String, Value>;

/// A property that must be there because another one is.
pub fn missing_companion<'s>(shape: &'s Shape, object: &Object) -> Option<&'s String> {
    let mut pairs = shape.limits.companions.iter();
    let (_, other) = pairs.find(|(name, other)| object.contains_key(name) && !object.contains_key(other))?;
    Some(other)
}

/// The name of the property that is nearest to the position.
pub fn property_name(position: &Position) -> Option<&str> {
    position.0.iter().rev().find_map(|step| match step {
        Segment::Property(name) => Some(name.as_str()),
        _ => None,
    })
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
