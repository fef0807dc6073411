//! Lowers the syntax trees of Python and JavaScript, whose grammars have much the same shapes.

use std::rc::Rc;

use tree_sitter::Node;

use super::syntax::{Syntax, fields, line, parts, unescaped};
use super::tree::{Expr, Function, Item};

pub struct Lowering<'a>(pub &'a Syntax<'a>);

impl Lowering<'_> {
    pub fn lower(&self, node: Node) -> Expr {
        self.0.deeper(|| self.statement(node).unwrap_or_else(|| self.expression(node)))
    }

    fn all(&self, node: Node) -> Vec<Expr> {
        parts(node).into_iter().map(|it| self.lower(it)).collect()
    }

    /// The first of these fields that the node has.
    fn field(&self, node: Node, names: &[&str]) -> Expr {
        let found = names.iter().find_map(|name| node.child_by_field_name(name));
        found.map_or_else(Expr::unknown, |it| self.lower(it))
    }

    fn word(&self, node: Node, name: &str) -> &str {
        node.child_by_field_name(name).map_or("", |it| self.0.text(it))
    }

    fn first(&self, node: Node) -> Expr {
        parts(node).first().map_or_else(Expr::unknown, |it| self.lower(*it))
    }

    fn statement(&self, node: Node) -> Option<Expr> {
        let target = || self.field(node, &["left", "name", "property"]);
        Some(match node.kind() {
            "module" | "program" | "block" | "statement_block" | "class_body" | "ERROR" => {
                Expr::Steps(self.all(node))
            }
            "while_statement" if let Some(forever) = self.0.forever(node, |it| self.lower(it)) => forever,
            "if_statement" | "while_statement" | "except_clause" | "catch_clause" | "switch_case"
            | "case_clause" => Expr::Steps(self.all(node)).branch(),
            "for_statement" | "for_in_statement" | "for_in_clause" => {
                let each = target().assign(self.field(node, &["right"]).element());
                Expr::Steps(vec![each, self.field(node, &["body"]).branch()])
            }
            "assignment"
            | "assignment_expression"
            | "variable_declarator"
            | "named_expression"
            | "public_field_definition" => target().assign(self.field(node, &["right", "value"])),
            "augmented_assignment" | "augmented_assignment_expression" => {
                target().assign(Expr::Concat(vec![target(), self.field(node, &["right"])]))
            }
            "as_pattern" => self.field(node, &["alias"]).assign(self.first(node)),
            "return_statement" | "yield" | "yield_expression" => Expr::Return(self.first(node).into()),
            "function_definition"
            | "function_declaration"
            | "function_expression"
            | "arrow_function"
            | "lambda"
            | "method_definition"
            | "generator_function_declaration" => self.function(node),
            "import_statement" | "import_from_statement" => Expr::Steps(self.imports(node)),
            "type_alias_declaration" | "interface_declaration" | "type_annotation" | "type" => {
                Expr::unknown()
            }
            _ => return None,
        })
    }

    fn expression(&self, node: Node) -> Expr {
        let text = self.0.text(node);
        match node.kind() {
            "identifier"
            | "this"
            | "shorthand_property_identifier"
            | "shorthand_property_identifier_pattern" => Expr::Name(text.into()),
            "integer" | "number" | "property_identifier" | "true" | "false" => Expr::text(text),
            "none" | "null" | "undefined" => Expr::Steps(Vec::new()),
            "import" => Expr::Name("require".into()),
            "string" | "template_string" => self.string(node),
            "concatenated_string" => Expr::Concat(self.all(node)),
            "binary_operator" | "binary_expression" | "boolean_operator" => self.operation(node),
            "comparison_operator" | "not_operator" => self.test(node),
            "conditional_expression" | "ternary_expression" => {
                let condition = node.child_by_field_name("condition").or(node.named_child(1));
                let choice = |it| {
                    if Some(it) == condition { Expr::Steps(vec![self.lower(it)]) } else { self.lower(it) }
                };
                Expr::Either(parts(node).into_iter().map(choice).collect())
            }
            "attribute" | "member_expression" => {
                let name = node.child_by_field_name("attribute").or(node.child_by_field_name("property"));
                self.field(node, &["object"]).member(name.map_or("", |it| self.0.text(it)))
            }
            "subscript" if self.word(node, "subscript").replace(' ', "") == "::-1" => {
                self.field(node, &["value"]).member("reverse").call([], line(node))
            }
            // A slice of a long text is still that text, for all that matters here.
            "subscript" if node.child_by_field_name("subscript").is_some_and(|it| it.kind() == "slice") => {
                Expr::Derived(vec![self.field(node, &["value"])])
            }
            "subscript" | "subscript_expression" => {
                let key = self.field(node, &["subscript", "index"]);
                Expr::Member(self.field(node, &["value", "object"]).into(), key.into())
            }
            "call" | "call_expression" | "new_expression" => self.call(node),
            "list" | "tuple" | "set" | "array" | "dictionary" | "object" | "expression_list"
            | "pattern_list" | "tuple_pattern" | "list_pattern" | "array_pattern" | "object_pattern" => {
                Expr::Items(self.items(node))
            }
            "list_comprehension"
            | "set_comprehension"
            | "dictionary_comprehension"
            | "generator_expression" => {
                let mut clauses = self.all(node);
                let element = if clauses.is_empty() { Expr::unknown() } else { clauses.remove(0) };
                Expr::Either(vec![Expr::Steps(clauses), Expr::list([element])])
            }
            "parenthesized_expression"
            | "await"
            | "await_expression"
            | "as_pattern_target"
            | "as_expression"
            | "non_null_expression"
            | "interpolation"
            | "template_substitution"
            | "list_splat_pattern"
            | "rest_pattern"
            | "object_assignment_pattern" => self.first(node),
            "list_splat" | "spread_element" | "dictionary_splat" => self.first(node),
            _ => Expr::Derived(self.all(node)),
        }
    }

    fn test(&self, node: Node) -> Expr {
        Expr::Either(vec![Expr::Steps(self.all(node)), Expr::unknown()])
    }

    fn string(&self, node: Node) -> Expr {
        let start = node.named_child(0).filter(|it| it.kind() == "string_start");
        let prefix = start.map_or(String::new(), |it| self.0.text(it).to_lowercase());
        let mut pieces = Vec::new();
        for part in parts(node) {
            let text = self.0.text(part);
            pieces.push(match part.kind() {
                "string_start" | "string_end" => continue,
                "interpolation" | "template_substitution" => self.lower(part),
                _ if prefix.contains('r') => Expr::text(text),
                _ if prefix.contains('f') => {
                    Expr::text(&unescaped(text).replace("{{", "{").replace("}}", "}"))
                }
                _ => Expr::text(&unescaped(text)),
            });
        }
        if pieces.len() == 1 { pieces.remove(0) } else { Expr::Concat(pieces) }
    }

    fn operation(&self, node: Node) -> Expr {
        let operator = self.word(node, "operator");
        // A long chain leans to the left, and is lowered without recursion.
        let mut operands = Vec::new();
        let mut rest = node;
        while rest.kind() == node.kind()
            && self.word(rest, "operator") == operator
            && let Some(left) = rest.child_by_field_name("left")
        {
            operands.push(self.field(rest, &["right"]));
            rest = left;
        }
        operands.push(self.lower(rest));
        operands.reverse();
        let builtin = |name: &str, operands| Expr::Name(name.into()).call(operands, line(node));
        match operator {
            "+" => Expr::Concat(operands),
            "or" | "and" | "||" | "&&" | "??" => Expr::Either(operands),
            "/" | "%" | "^" => builtin(operator, operands),
            "==" | "===" | "!=" | "!==" | "<" | ">" | "<=" | ">=" | "in" | "instanceof" => {
                Expr::Either(vec![Expr::Steps(operands), Expr::unknown()])
            }
            _ => Expr::Derived(operands),
        }
    }

    fn call(&self, node: Node) -> Expr {
        let arguments = match node.child_by_field_name("arguments") {
            Some(list) if matches!(list.kind(), "argument_list" | "arguments") => self.items(list),
            other => other.map(|it| (None, self.lower(it))).into_iter().collect(),
        };
        if let ("getattr" | "Reflect.get", [(_, object), (_, key), ..]) =
            (self.word(node, "function"), &arguments[..])
        {
            return Expr::Member(object.clone().into(), key.clone().into());
        }
        Expr::Call {
            callee: self.field(node, &["function", "constructor"]).into(),
            arguments,
            line: line(node),
        }
    }

    fn items(&self, node: Node) -> Vec<Item> {
        let item = |part: Node| match part.kind() {
            "keyword_argument" => (Some(self.word(part, "name").into()), self.field(part, &["value"])),
            "pair" | "pair_pattern" => match (self.field(part, &["key"]), self.field(part, &["value"])) {
                (Expr::Text(key), value) => (Some(key), value),
                (key, value) => (None, Expr::Derived(vec![key, value])),
            },
            kind if kind.starts_with("shorthand_") => (Some(self.0.text(part).into()), self.lower(part)),
            "object_assignment_pattern" => (Some(self.word(part, "left").into()), self.lower(part)),
            _ => (None, self.lower(part)),
        };
        parts(node).into_iter().map(item).collect()
    }

    fn function(&self, node: Node) -> Expr {
        let mut name = self.word(node, "name");
        let outer = std::iter::successors(node.parent(), Node::parent);
        let class =
            outer.take(3).find(|it| !matches!(it.kind(), "block" | "class_body" | "decorated_definition"));
        let mut class = class.filter(|it| it.kind().starts_with("class"));
        if matches!(name, "__init__" | "constructor") {
            name = class.take().map_or(name, |class| self.word(class, "name"));
        }
        let listed = node.child_by_field_name("parameters").map(parts).unwrap_or_default();
        let listed = [listed, fields(node, "parameter")].concat().into_iter();
        let parameters =
            listed.filter(|it| !matches!(self.0.text(*it), "self" | "cls" | "*" | "/")).map(|it| {
                let inner = ["name", "pattern"].iter().find_map(|field| it.child_by_field_name(field));
                let inner = inner.or_else(|| it.named_child(0).filter(|_| it.kind() == "typed_parameter"));
                (self.lower(inner.unwrap_or(it)), it.child_by_field_name("value").map(|it| self.lower(it)))
            });
        let body = match self.field(node, &["body"]) {
            steps @ Expr::Steps(_) => steps,
            value => Expr::Return(value.into()),
        };
        Expr::Function(Rc::new(Function {
            name: name.into(),
            is_method: class.is_some(),
            parameters: parameters.collect(),
            body,
        }))
    }

    fn imports(&self, node: Node) -> Vec<Expr> {
        let bind = |name: &str, value: Expr| Expr::Name(name.into()).assign(value);
        let import = |name: &str| Expr::Import(name.trim_matches(['"', '\'']).into());
        let source = self.word(node, "source");
        if source.is_empty() {
            let from = self.word(node, "module_name");
            let one = |it: Node| {
                let name = it.child_by_field_name("name").map_or(self.0.text(it), |name| self.0.text(name));
                let root = name.split('.').next().unwrap_or(name);
                match (from, self.word(it, "alias")) {
                    ("", "") => Expr::Steps(vec![import(name), bind(root, import(root))]),
                    ("", alias) => bind(alias, import(name)),
                    (_, "") => bind(name, import(from).member(name)),
                    (_, alias) => bind(alias, import(from).member(name)),
                }
            };
            return fields(node, "name")
                .into_iter()
                .map(one)
                .chain((!from.is_empty()).then(|| import(from)))
                .collect();
        }
        let mut steps = vec![import(source)];
        let mut waiting = parts(node);
        while let Some(part) = waiting.pop() {
            let (name, alias) = (self.word(part, "name"), self.word(part, "alias"));
            match part.kind() {
                "identifier" => steps.push(bind(self.0.text(part), import(source))),
                "import_specifier" => {
                    steps
                        .push(bind(if alias.is_empty() { name } else { alias }, import(source).member(name)));
                }
                _ => waiting.extend(parts(part)),
            }
        }
        steps
    }
}
