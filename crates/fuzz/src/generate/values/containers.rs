//! Builds objects and lists, around whatever parts are already settled.

use rand::RngExt;
use serde_json::{Map, Value};
use toolcanary_contract::schema::{NodeId, Position, Shape, Step};

use super::build::{Builder, Built, Style};

type Object = Map<String, Value>;

/// Adding optional properties one by one validates the object each time.
const MAX_GREEDY_ADDITIONS: usize = 128;

impl Builder<'_> {
    /// Completes `object` with what the shape requires, and with what the style adds while `nodes` accept it.
    pub fn object(&mut self, nodes: &[NodeId], shape: &Shape, at: &Position, mut object: Object) -> Built {
        let mut complete = true;
        for name in shape.properties.iter().filter(|name| shape.limits.required.contains(name)) {
            complete &= self.add_property(shape, at, &mut object, name);
        }
        complete &= self.add_companions(shape, at, &mut object);
        complete &= self.reach_min_properties(shape, at, &mut object);
        if !complete {
            return Err(object.into());
        }
        let mut larger = object.clone();
        self.add_optional(shape, at, &mut larger);
        if larger.len() > object.len() {
            object = self.keep_valid_additions(nodes, shape, object, larger);
        }
        Ok(undeclared_first(shape, object).into())
    }

    /// Adds a property if it is missing, and says whether its value is valid.
    pub fn add_property(&mut self, shape: &Shape, at: &Position, object: &mut Object, name: &str) -> bool {
        if object.contains_key(name) {
            return true;
        }
        let built = self.value(&self.schema.property_nodes(shape, name), &at.join(step_to(shape, name)), &[]);
        let valid = built.is_ok();
        object.insert(name.to_owned(), built.unwrap_or_else(|miss| miss));
        valid
    }

    fn try_property(&mut self, shape: &Shape, at: &Position, object: &mut Object, name: &str) -> bool {
        let added = self.add_property(shape, at, object, name);
        if !added {
            object.shift_remove(name);
        }
        added
    }

    fn add_companions(&mut self, shape: &Shape, at: &Position, object: &mut Object) -> bool {
        while let Some(name) = missing_companion(shape, object) {
            if !self.try_property(shape, at, object, name) {
                return false;
            }
        }
        true
    }

    /// A key that passes `nodes`, and is neither declared nor in the object.
    pub fn new_key(
        &mut self,
        nodes: &[NodeId],
        shape: &Shape,
        at: &Position,
        object: &Object,
    ) -> Option<String> {
        let taken: Vec<Value> =
            object.keys().chain(&shape.properties).map(|key| key.as_str().into()).collect();
        self.value(nodes, &at.join(Step::Key), &taken).ok()?.as_str().map(str::to_owned)
    }

    /// Adds one undeclared entry.
    pub fn add_entry(&mut self, shape: &Shape, at: &Position, object: &mut Object) -> bool {
        let start = if self.style == Style::Random { self.rng.random_range(0..=shape.keys.len()) } else { 0 };
        let mut sorts = shape.keys[start..].iter().chain(&shape.keys[..start]).chain([&shape.any_key]);
        sorts.any(|nodes| {
            self.new_key(nodes, shape, at, object)
                .is_some_and(|key| self.try_property(shape, at, object, &key))
        })
    }

    fn reach_min_properties(&mut self, shape: &Shape, at: &Position, object: &mut Object) -> bool {
        let mut declared = shape.properties.iter();
        while object.len() < shape.limits.min_properties {
            match declared.next() {
                Some(_) if self.style == Style::Random && self.rng.random_bool(0.25) => {}
                Some(name) => drop(self.try_property(shape, at, object, name)),
                None if self.spend(object.len() / 16) && self.add_entry(shape, at, object) => {}
                None => return self.style == Style::Random,
            }
        }
        self.add_companions(shape, at, object)
    }

    fn add_optional(&mut self, shape: &Shape, at: &Position, object: &mut Object) {
        let is_random = self.style == Style::Random;
        for name in &shape.properties {
            let wanted = if is_random { self.rng.random_bool(0.5) } else { self.style == Style::Full };
            if wanted && !self.closing {
                self.try_property(shape, at, object, name);
            }
        }
        let is_map = shape.properties.is_empty();
        let entries = match self.style {
            _ if self.closing || shape.keys.is_empty() => 0,
            Style::Random if is_map => self.rng.random_range(0..=3),
            Style::Random => usize::from(self.rng.random_bool(0.25)),
            Style::Minimal if at.0.is_empty() => 0,
            Style::Minimal | Style::Full => usize::from(is_map && object.is_empty()),
        };
        for _ in 0..entries {
            self.add_entry(shape, at, object);
        }
        self.add_companions(shape, at, object);
    }

    fn keep_valid_additions(
        &mut self,
        nodes: &[NodeId],
        shape: &Shape,
        mut kept: Object,
        larger: Object,
    ) -> Object {
        if self.schema.accepts(nodes, &larger.clone().into()) {
            return larger;
        }
        // Twice, since one property may become valid only once a later one is there.
        for name in larger.keys().chain(larger.keys()).take(MAX_GREEDY_ADDITIONS) {
            if kept.contains_key(name) || !self.spend(1) {
                continue;
            }
            let mut trial = kept.clone();
            let mut next = Some(name);
            while let Some((name, value)) = next.and_then(|name| larger.get_key_value(name)) {
                trial.insert(name.clone(), value.clone());
                next = missing_companion(shape, &trial);
            }
            if self.schema.accepts(nodes, &trial.clone().into()) {
                kept = trial;
            }
        }
        kept
    }

    pub fn list_length(&mut self, shape: &Shape) -> usize {
        match self.style {
            _ if self.closing => 0,
            Style::Random => shape.limits.min_items.saturating_add(self.rng.random_range(0..=3)),
            Style::Minimal | Style::Full => shape.tuple_len.max(1),
        }
    }

    /// A list with the `settled` items at their indexes, grown to `wanted` items if it can be.
    pub fn list(
        &mut self,
        shape: &Shape,
        at: &Position,
        settled: Vec<Option<Value>>,
        wanted: usize,
    ) -> Built {
        let schema = self.schema;
        let least = shape.limits.min_items.max(settled.len());
        let most = shape.limits.max_items.unwrap_or(usize::MAX).max(least);
        let mut taken: Vec<_> = settled.iter().flatten().cloned().collect();
        let mut owed = shape.contains.clone();
        let pay = |owed: &mut Vec<(NodeId, usize)>, item: &Value| {
            for (_, count) in owed.iter_mut().filter(|(node, _)| schema.accepts(&[*node], item)) {
                *count = count.saturating_sub(1);
            }
        };
        taken.iter().for_each(|item| pay(&mut owed, item));
        let mut settled = settled.into_iter();
        let mut items = Vec::new();
        while items.len() < most {
            if let Some(item) = settled.next().flatten() {
                items.push(item);
                continue;
            }
            let index = items.len();
            let debt = owed.iter().find(|(_, count)| *count > 0).map(|(node, _)| *node);
            if index >= least.max(wanted) && debt.is_none() {
                break;
            }
            let nodes = schema.item_nodes(shape, index);
            let at = at.join(Step::Item(index.min(shape.tuple_len)));
            let avoid = if shape.limits.unique_items { &taken[..] } else { &[] };
            let paying = debt.and_then(|node| self.value(&[&nodes[..], &[node]].concat(), &at, avoid).ok());
            if debt.is_some() && paying.is_none() && index >= shape.tuple_len {
                return Err(items.into());
            }
            match paying.map_or_else(|| self.value(&nodes, &at, avoid), Ok) {
                Ok(item) => {
                    pay(&mut owed, &item);
                    taken.push(item.clone());
                    items.push(item);
                }
                Err(miss) if index < least => return Err(items.into_iter().chain([miss]).collect()),
                Err(_) => break,
            }
        }
        Ok(items.into())
    }
}

fn missing_companion<'s>(shape: &'s Shape, object: &Object) -> Option<&'s String> {
    let mut pairs = shape.limits.companions.iter();
    pairs
        .find(|(name, other)| object.contains_key(name) && !object.contains_key(other))
        .map(|(_, other)| other)
}

pub fn is_declared(shape: &Shape, key: &str) -> bool {
    shape.properties.iter().any(|name| name == key)
}

pub fn step_to(shape: &Shape, key: &str) -> Step {
    if is_declared(shape, key) { Step::Property(key.to_owned()) } else { Step::AnyValue }
}

/// The order that lets a position find a map's entry without the schema.
pub fn undeclared_first(shape: &Shape, object: Object) -> Object {
    let (declared, mut others): (Object, Object) =
        object.into_iter().partition(|(key, _)| is_declared(shape, key));
    others.extend(declared);
    others
}
