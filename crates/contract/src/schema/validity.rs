//! Applies subschemas to the parts of a value.
//!
//! The jsonschema crate checks each node's own assertions. The walk between nodes is done here, because a
//! target writes the schema: remembered verdicts keep cyclic and doubling references from running away.

use std::collections::{HashMap, HashSet};

use serde_json::{Map, Value};

use super::node::{Node, NodeId};

/// A value that needs a longer chain of subschemas than this is taken as invalid.
const MAX_CHAIN: usize = 400;

/// Whether a value is valid under all of `roots`.
pub(super) fn accepts(nodes: &[Node], roots: &[NodeId], value: &Value) -> bool {
    let mut walk = Walk { nodes, verdicts: HashMap::new(), chain: 0 };
    roots.iter().all(|&id| walk.accepts(id, value))
}

/// One validation, with the verdicts so far and how many subschemas deep it is.
struct Walk<'s> {
    nodes: &'s [Node],
    verdicts: HashMap<(NodeId, *const Value), bool>,
    chain: usize,
}

impl<'s> Walk<'s> {
    fn accepts(&mut self, id: NodeId, value: &Value) -> bool {
        let node = &self.nodes[id.0];
        let key = (id, std::ptr::from_ref(value));
        if let Some(&verdict) = self.verdicts.get(&key) {
            return verdict;
        }
        if node.shared {
            // Coming back to the same node with the same value asks nothing new of it.
            self.verdicts.insert(key, true);
        }
        self.chain += 1;
        let verdict = self.chain <= MAX_CHAIN && self.judge(id, node, value);
        self.chain -= 1;
        if node.shared {
            self.verdicts.insert(key, verdict);
        }
        verdict
    }

    fn judge(&mut self, id: NodeId, node: &Node, value: &Value) -> bool {
        if node.admits_nothing() || !node.assertions.iter().all(|assertion| assertion.holds(value)) {
            return false;
        }
        let parts_are_valid = match value {
            Value::Object(object) => self.judge_object(id, node, value, object),
            Value::Array(items) => self.judge_list(id, node, value, items),
            _ => true,
        };
        parts_are_valid
            && node.all.iter().all(|&part| self.accepts(part, value))
            && node.not.is_none_or(|not| !self.accepts(not, value))
            && node.unions.iter().all(|union| {
                let mut matching = union.branches.iter().filter(|&&branch| self.accepts(branch, value));
                matching.next().is_some() && !(union.exclusive && matching.next().is_some())
            })
    }

    fn judge_object(&mut self, id: NodeId, node: &Node, whole: &Value, object: &Map<String, Value>) -> bool {
        let nodes = self.nodes;
        let evaluators = node.unevaluated_properties.map(|rest| (rest, self.in_force(id, whole)));
        object.iter().all(|(key, value)| {
            let evaluates = |other: &&Node| {
                !other.applying_to(nodes, key).is_empty()
                    || (other.unevaluated_properties.is_some() && !std::ptr::eq(*other, node))
            };
            node.property_names.is_none_or(|names| self.accepts_key(names, key))
                && node.applying_to(nodes, key).into_iter().all(|part| self.accepts(part, value))
                && evaluators
                    .as_ref()
                    .is_none_or(|(rest, others)| others.iter().any(evaluates) || self.accepts(*rest, value))
        })
    }

    /// A key has no lasting address to remember verdicts by, so it gets a walk of its own.
    fn accepts_key(&self, names: NodeId, key: &str) -> bool {
        Walk { nodes: self.nodes, verdicts: HashMap::new(), chain: self.chain }.accepts(names, &key.into())
    }

    fn judge_list(&mut self, id: NodeId, node: &Node, whole: &Value, items: &[Value]) -> bool {
        if let Some(contains) = &node.contains {
            let found = items.iter().filter(|item| self.accepts(contains.node, item)).count();
            if found < contains.min || found > contains.max {
                return false;
            }
        }
        let evaluators = node.unevaluated_items.map(|rest| (rest, self.in_force(id, whole)));
        items.iter().enumerate().all(|(index, item)| {
            node.item(index).is_none_or(|part| self.accepts(part, item))
                && evaluators.as_ref().is_none_or(|(rest, others)| {
                    others.iter().any(|other| {
                        other.item(index).is_some()
                            || (other.unevaluated_items.is_some() && !std::ptr::eq(*other, node))
                            || other.contains.as_ref().is_some_and(|some| self.accepts(some.node, item))
                    }) || self.accepts(*rest, item)
                })
        })
    }

    /// A node and all that apply to the same value through it, leaving out the branches that fail.
    fn in_force(&mut self, id: NodeId, value: &Value) -> Vec<&'s Node> {
        let mut seen = HashSet::new();
        let mut pending = vec![id];
        let mut found = Vec::new();
        while let Some(id) = pending.pop() {
            if seen.insert(id) {
                let node = &self.nodes[id.0];
                let branches = node.unions.iter().flat_map(|union| &union.branches);
                pending.extend(branches.filter(|&&branch| self.remembering(branch, value)).chain(&node.all));
                found.push(node);
            }
        }
        found
    }

    /// Like `accepts`, for a branch that every enclosing `unevaluated` keyword asks about again.
    fn remembering(&mut self, id: NodeId, value: &Value) -> bool {
        let verdict = self.accepts(id, value);
        self.verdicts.insert((id, std::ptr::from_ref(value)), verdict);
        verdict
    }
}
