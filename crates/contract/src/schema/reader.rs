//! Turns a schema document into a graph of nodes, from a queue so that references cannot exhaust the stack.

use std::collections::{HashMap, VecDeque};

use serde_json::{Value, json};

use super::assertions::{Assertions, count, entries};
use super::node::{Contains, JsonType, Node, NodeId, Union, measure_heights};
use super::references::{Located, References};
use super::{MAX_SCHEMA_DEPTH, MAX_SUBSCHEMAS, SchemaError};

/// The nodes of a document, and the first warning about it.
pub(super) fn read(document: &Value) -> Result<(Vec<Node>, Option<String>), SchemaError> {
    let mut root = Located { schema: document, resource: document };
    // This also refuses a document that is too deep to clone.
    let mut references = References::index(root)?;
    let mut assertions = Assertions::default();
    let mut mended;
    if assertions.read(document).kinds.is_some_and(|kinds| !kinds.contains(&JsonType::Object)) {
        assertions.warn("arguments are always an object, so the schema's own `type` is ignored");
        mended = document.clone();
        mended["type"] = "object".into();
        root = Located { schema: &mended, resource: &mended };
        references = References::index(root)?;
    }
    let mut reader = Reader {
        references,
        assertions,
        nodes: Vec::new(),
        ids: HashMap::new(),
        queue: VecDeque::new(),
        at: root,
        depth: 0,
    };
    reader.synthesize(&json!({"type": "object"}));
    reader.synthesize(&json!({"type": "string"}));
    let written_root = reader.enqueue(root, 0);
    reader.nodes[NodeId::ROOT.0].all.push(written_root);
    while let Some((id, at, depth)) = reader.queue.pop_front() {
        if depth > MAX_SCHEMA_DEPTH {
            return Err(SchemaError::TooDeep);
        }
        reader.at = at;
        reader.depth = depth;
        let node = reader.node();
        reader.nodes[id.0] = Node { shared: reader.nodes[id.0].shared, ..node };
        if reader.nodes.len() > MAX_SUBSCHEMAS {
            return Err(SchemaError::TooLarge);
        }
    }
    measure_heights(&mut reader.nodes);
    Ok((reader.nodes, reader.assertions.warning))
}

/// The nodes that have been read so far, and the subschemas that wait.
struct Reader<'d> {
    references: References<'d>,
    assertions: Assertions,
    nodes: Vec<Node>,
    ids: HashMap<*const Value, NodeId>,
    queue: VecDeque<(NodeId, Located<'d>, usize)>,
    /// The subschema being read, and how deep it is.
    at: Located<'d>,
    depth: usize,
}

impl<'d> Reader<'d> {
    fn add(&mut self, node: Node) -> NodeId {
        self.nodes.push(node);
        NodeId(self.nodes.len() - 1)
    }

    fn synthesize(&mut self, assertions: &Value) -> NodeId {
        let node = self.assertions.read(assertions);
        self.add(node)
    }

    fn enqueue(&mut self, at: Located<'d>, depth: usize) -> NodeId {
        if let Some(&id) = self.ids.get(&std::ptr::from_ref(at.schema)) {
            self.nodes[id.0].shared = true;
            return id;
        }
        let id = self.add(Node::default());
        self.ids.insert(at.schema, id);
        self.queue.push_back((id, at, depth));
        id
    }

    fn child(&mut self, schema: &'d Value) -> NodeId {
        self.enqueue(self.at.inner(schema), self.depth + 1)
    }

    fn one(&mut self, keyword: &str) -> Option<NodeId> {
        self.at.schema.get(keyword).filter(|schema| !schema.is_null()).map(|schema| self.child(schema))
    }

    fn many(&mut self, keyword: &str) -> Vec<NodeId> {
        let schemas = self.assertions.keyword(self.at.schema, keyword, Value::as_array);
        schemas.into_iter().flatten().map(|schema| self.child(schema)).collect()
    }

    fn node(&mut self) -> Node {
        match self.at.schema {
            Value::Bool(true) => Node::default(),
            Value::Bool(false) => Node { kinds: Some(Vec::new()), ..Node::default() },
            Value::Object(_) => {
                let mut node = self.assertions.read(self.at.schema);
                self.read_references(&mut node);
                self.read_combinators(&mut node);
                self.read_properties(&mut node);
                self.read_items(&mut node);
                node
            }
            other => {
                self.assertions.warn("something other than a schema stands where one belongs");
                self.assertions.read(&json!({ "type": other }))
            }
        }
    }

    fn read_references(&mut self, node: &mut Node) {
        for keyword in ["$ref", "$dynamicRef", "$recursiveRef"] {
            let Some(reference) = self.assertions.keyword(self.at.schema, keyword, Value::as_str) else {
                continue;
            };
            let target = self.references.resolve(self.at, reference).or_else(|| {
                let shown: String = reference.chars().take(100).collect();
                self.assertions.warn(format!("the reference {shown:?} leads nowhere in the schema"));
                self.references.namesake(reference)
            });
            node.all.extend(target.map(|target| self.enqueue(target, 0)));
        }
    }

    fn read_combinators(&mut self, node: &mut Node) {
        node.all.extend(self.many("allOf"));
        for (keyword, exclusive) in [("anyOf", false), ("oneOf", true)] {
            let branches = self.many(keyword);
            if !branches.is_empty() {
                node.unions.push(Union { branches, exclusive });
            }
        }
        node.not = self.one("not");
        if let Some(condition) = self.one("if") {
            let (then, otherwise) = (self.one("then"), self.one("else"));
            node.unions.push(self.conditional(condition, then, otherwise));
        }
        let schema = self.at.schema;
        for (name, dependent) in entries(schema, "dependentSchemas").chain(entries(schema, "dependencies")) {
            if dependent.is_object() || dependent.is_boolean() {
                let present = self.synthesize(&json!({"type": "object", "required": [name]}));
                let then = self.child(dependent);
                node.unions.push(self.conditional(present, Some(then), None));
            }
        }
    }

    /// The unmet case comes first, as in a row of conditions most are unmet.
    fn conditional(&mut self, condition: NodeId, then: Option<NodeId>, otherwise: Option<NodeId>) -> Union {
        self.nodes[condition.0].shared = true;
        let unmet = Node { not: Some(condition), all: Vec::from_iter(otherwise), ..Node::default() };
        let met = Node { all: [condition].into_iter().chain(then).collect(), ..Node::default() };
        Union { branches: vec![self.add(unmet), self.add(met)], exclusive: false }
    }

    fn read_properties(&mut self, node: &mut Node) {
        let schema = self.at.schema;
        node.properties = self
            .assertions
            .keyword(schema, "properties", Value::as_object)
            .map(|all| all.iter().map(|(name, property)| (name.clone(), self.child(property))).collect());
        for (pattern, value) in entries(schema, "patternProperties") {
            let key = self.synthesize(&json!({ "pattern": pattern }));
            node.pattern_properties.push((key, self.child(value)));
        }
        node.other_properties = self.one("additionalProperties");
        node.unevaluated_properties = self.one("unevaluatedProperties");
        node.property_names = self.one("propertyNames");
    }

    fn read_items(&mut self, node: &mut Node) {
        let schema = self.at.schema;
        let (tuple, rest) =
            if schema["items"].is_array() { ("items", "additionalItems") } else { ("prefixItems", "items") };
        node.tuple = self.many(tuple);
        node.other_items = self.one(rest);
        node.unevaluated_items = self.one("unevaluatedItems");
        node.contains = self.one("contains").map(|node| Contains {
            node,
            min: self.assertions.keyword(schema, "minContains", count).unwrap_or(1),
            max: self.assertions.keyword(schema, "maxContains", count).unwrap_or(usize::MAX),
        });
    }
}
