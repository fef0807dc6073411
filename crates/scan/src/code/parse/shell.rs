//! Lowers a shell's syntax tree. The value of a statement is what it prints.

use std::rc::Rc;

use toolcanary_text::pattern;
use tree_sitter::Node;

use super::syntax::{Syntax, fields, line, parts, unescaped};
use super::tree::{Expr, Function};

pub struct Lowering<'a>(pub &'a Syntax<'a>);

impl Lowering<'_> {
    pub fn lower(&self, node: Node) -> Expr {
        self.0.deeper(|| self.of_kind(node))
    }

    fn all(&self, nodes: Vec<Node>) -> Vec<Expr> {
        nodes.into_iter().map(|it| self.lower(it)).collect()
    }

    fn field(&self, node: Node, name: &str) -> Expr {
        node.child_by_field_name(name).map_or_else(|| Expr::text(""), |it| self.lower(it))
    }

    fn of_kind(&self, node: Node) -> Expr {
        let text = self.0.text(node);
        match node.kind() {
            "word" | "number" => Expr::text(&pattern!(r"(?s)\\(.)").replace_all(text, "$1")),
            "raw_string" => Expr::text(text.trim_matches('\'')),
            "ansi_c_string" => Expr::text(&unescaped(text.trim_start_matches('$').trim_matches('\''))),
            "string" => self.template(node, 1),
            "heredoc_body" => self.template(node, 0),
            "concatenation" | "command_name" => self.template(node, 0),
            "simple_expansion" | "expansion" => self.expansion(node),
            "array" => Expr::list(self.all(parts(node))),
            "variable_assignment" => {
                let name = node.child_by_field_name("name").map_or("", |it| self.0.text(it));
                let mut value = self.field(node, "value");
                if text.get(name.len()..).is_some_and(|it| it.starts_with('+')) {
                    value = Expr::Concat(vec![Expr::Variable(name.into()), value]);
                }
                Expr::Steps(vec![Expr::Name(name.into()).assign(value)])
            }
            "command" => self.command(node, Vec::new()),
            "redirected_statement" => self.redirected_statement(node),
            "pipeline" => Expr::Pipeline(self.all(parts(node))),
            // It is the name of a file that holds the output.
            "process_substitution" => {
                let path = Expr::text(&format!("/tmp/output-{}", node.start_byte()));
                let write = Expr::WriteTo { path: path.clone().into(), line: line(node) };
                Expr::Either(vec![Expr::Pipeline(vec![Expr::Either(self.all(parts(node))), write]), path])
            }
            "function_definition" => {
                let name = node.child_by_field_name("name").map_or("", |it| self.0.text(it)).into();
                let body = Expr::Return(self.field(node, "body").into());
                let function = Function { name, is_method: false, parameters: Vec::new(), body };
                Expr::Steps(vec![Expr::Function(Rc::new(function))])
            }
            "for_statement" => {
                let name = node.child_by_field_name("variable").map_or("", |it| self.0.text(it));
                let each =
                    Expr::Name(name.into()).assign(Expr::list(self.all(fields(node, "value"))).element());
                Expr::Either(vec![Expr::Steps(vec![each]), self.field(node, "body").branch()])
            }
            "while_statement" if let Some(forever) = self.0.forever(node, |it| self.lower(it)) => forever,
            "if_statement" | "while_statement" | "case_item" => Expr::Either(self.all(parts(node))).branch(),
            // `$(<file)`.
            "file_redirect" => {
                self.redirected(Expr::Command { words: vec![Expr::text("cat")], line: line(node) }, &[node])
            }
            "test_command" | "declaration_command" | "unset_command" => Expr::Steps(self.all(parts(node))),
            _ if node.named_child_count() == 0 => Expr::unknown(),
            _ => Expr::Either(self.all(parts(node))),
        }
    }

    /// The text of a node with its substitutions, less `quotes` bytes at each end.
    fn template(&self, node: Node, quotes: usize) -> Expr {
        let literal = |start, end| {
            Expr::text(&pattern!(r#"\\(["$`\\])|\\\n"#).replace_all(self.0.between(start, end), "$1"))
        };
        let mut pieces = Vec::new();
        let mut done = node.start_byte() + quotes;
        for part in parts(node).into_iter().filter(|it| !it.kind().ends_with("_content")) {
            // The grammar may give a substitution the blanks before it.
            let blanks = self.0.text(part).len() - self.0.text(part).trim_start().len();
            pieces.extend([literal(done, part.start_byte() + blanks), self.lower(part)]);
            done = part.end_byte();
        }
        pieces.push(literal(done, node.end_byte().saturating_sub(quotes)));
        pieces.retain(|piece| !matches!(piece, Expr::Text(text) if text.is_empty()));
        Expr::Concat(pieces)
    }

    fn expansion(&self, node: Node) -> Expr {
        let mut parts = parts(node).into_iter();
        let Some(first) = parts.next() else { return Expr::unknown() };
        let name = first.child_by_field_name("name").unwrap_or(first);
        let mut variable = Expr::Variable(self.0.text(name).into());
        if let Some(index) = first
            .child_by_field_name("index")
            .filter(|it| it.kind() == "number" && self.0.text(name) != "BASH_SOURCE")
        {
            variable = variable.member(self.0.text(index));
        }
        match node.child_by_field_name("operator").map(|it| self.0.text(it)) {
            None => variable,
            Some(":-" | "-" | ":=" | "=") => {
                Expr::Either(vec![variable, Expr::Concat(self.all(parts.collect()))])
            }
            Some(":?" | "?") => variable,
            Some(":") => variable.member("substr").call(self.all(parts.collect()), line(node)),
            Some(_) => Expr::Derived(vec![variable]),
        }
    }

    /// `more` are the arguments that the grammar gave to a redirection after it.
    fn command(&self, node: Node, more: Vec<Node>) -> Expr {
        let words = [fields(node, "name"), fields(node, "argument"), more].concat();
        let command = Expr::Command { words: self.all(words), line: line(node) };
        let command = self.redirected(command, &fields(node, "redirect"));
        let settings: Vec<Node> =
            parts(node).into_iter().filter(|it| it.kind() == "variable_assignment").collect();
        if settings.is_empty() {
            command
        } else {
            Expr::Either(vec![Expr::Steps(self.all(settings)), command])
        }
    }

    fn redirected_statement(&self, node: Node) -> Expr {
        let body = node.child_by_field_name("body");
        let redirects: Vec<Node> = parts(node).into_iter().filter(|it| Some(*it) != body).collect();
        let Some(body) = body else { return self.redirected(Expr::text(""), &redirects) };
        // In `a && b > c` and `a | b < c`, the grammar gives the whole what belongs to its last command.
        let mut earlier = if matches!(body.kind(), "list" | "pipeline") { parts(body) } else { vec![body] };
        let Some(last) = earlier.pop() else { return Expr::unknown() };
        let more = redirects.iter().flat_map(|it| fields(*it, "destination").into_iter().skip(1));
        // It also takes the `0` of `0>&1` for one.
        let more =
            more.filter(|it| !self.0.between(it.end_byte(), it.end_byte() + 1).starts_with(['<', '>']));
        let more = more.chain(redirects.iter().flat_map(|it| fields(*it, "argument"))).collect();
        let last = if last.kind() == "command" { self.command(last, more) } else { self.lower(last) };
        let mut all = self.all(earlier);
        all.push(self.redirected(last, &redirects));
        if body.kind() == "pipeline" { Expr::Pipeline(all) } else { Expr::Either(all) }
    }

    fn redirected(&self, body: Expr, redirects: &[Node]) -> Expr {
        let (mut before, mut after, mut next) = (Vec::new(), Vec::new(), Vec::new());
        let mut waiting: Vec<Node> = redirects.iter().rev().copied().collect();
        while let Some(node) = waiting.pop() {
            match node.kind() {
                "heredoc_redirect" => {
                    next.extend(self.all(fields(node, "right")));
                    waiting.extend(parts(node));
                }
                "heredoc_body" => before.push(self.lower(node)),
                "herestring_redirect" => before.push(Expr::Concat(self.all(parts(node)))),
                // As in `cat <<END | sh`.
                "pipeline" => after.push(self.lower(node)),
                "file_redirect" => self.file_redirect(node, &mut before, &mut after),
                _ => {}
            }
        }
        if before.is_empty() && after.is_empty() {
            return body;
        }
        let input = (!before.is_empty()).then_some(Expr::Either(before));
        next.insert(0, Expr::Pipeline(input.into_iter().chain([body]).chain(after).collect()));
        Expr::Either(next)
    }

    fn file_redirect(&self, node: Node, before: &mut Vec<Expr>, after: &mut Vec<Expr>) {
        let Some(destination) = node.child_by_field_name("destination") else { return };
        let operator = self.0.between(node.start_byte(), destination.start_byte()).trim();
        let (number, operator) = operator.split_at(operator.find(['<', '>', '&']).unwrap_or_default());
        let descriptor = |number: &str| Rc::from(format!("descriptor {number}"));
        let path = match self.0.text(destination) {
            "0" | "1" | "2" | "-" if operator.ends_with('&') => return,
            other if operator.ends_with('&') && other.parse::<u8>().is_ok() => {
                Expr::Variable(descriptor(other))
            }
            _ => self.lower(destination),
        };
        let (path, line) = (Box::new(path), line(node));
        match number {
            "2" => {}
            "" | "0" | "1" if operator.starts_with('<') => before.push(Expr::ReadFrom { path, line }),
            "" | "0" | "1" => after.push(Expr::WriteTo { path, line }),
            _ => before.push(Expr::Steps(vec![Expr::Name(descriptor(number)).assign(*path)])),
        }
    }
}
