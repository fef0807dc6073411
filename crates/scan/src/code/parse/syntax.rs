//! What the lowering of every grammar needs from a syntax tree.

use std::cell::Cell;

use toolcanary_text::pattern;
use tree_sitter::Node;

use super::tree::Expr;

/// Lowering and evaluation are recursive, so this bounds their stacks.
const MAX_DEPTH: usize = 400;

/// The source of a tree, and how deep its lowering has gone.
pub struct Syntax<'a> {
    code: &'a str,
    depth: Cell<usize>,
    is_cut: Cell<bool>,
}

impl<'a> Syntax<'a> {
    pub fn new(code: &'a str) -> Self {
        Self { code, depth: Cell::new(0), is_cut: Cell::new(false) }
    }

    pub fn text(&self, node: Node) -> &'a str {
        self.between(node.start_byte(), node.end_byte())
    }

    pub fn between(&self, start: usize, end: usize) -> &'a str {
        self.code.get(start..end).unwrap_or_default()
    }

    /// Lowers a part one level down, unless that is too deep.
    pub fn deeper(&self, lower: impl FnOnce() -> Expr) -> Expr {
        if self.depth.get() == MAX_DEPTH {
            self.is_cut.set(true);
            return Expr::unknown();
        }
        self.depth.update(|it| it + 1);
        let lowered = lower();
        self.depth.update(|it| it - 1);
        lowered
    }

    /// The loop as [`Expr::Forever`], if its condition always holds and no word in it could end it.
    pub fn forever(&self, node: Node, lower: impl FnOnce(Node) -> Expr) -> Option<Expr> {
        let condition = self.text(node.child_by_field_name("condition")?);
        let body = node.child_by_field_name("body")?;
        let is_true =
            pattern!(r"^\(?(True|true|1|:)\)?$").is_match(condition) && self.text(node).starts_with("while");
        let may_end = pattern!(r"\b(break|return|raise|throw|exit|yield|await|except|catch)\b");
        (is_true && !may_end.is_match(self.text(body)))
            .then(|| Expr::Forever { body: lower(body).into(), line: line(node) })
    }

    pub fn is_whole(&self) -> bool {
        !self.is_cut.get()
    }
}

/// The named children, without comments.
pub fn parts(node: Node) -> Vec<Node> {
    node.named_children(&mut node.walk()).filter(|it| it.kind() != "comment").collect()
}

pub fn fields<'a>(node: Node<'a>, name: &str) -> Vec<Node<'a>> {
    node.children_by_field_name(name, &mut node.walk()).collect()
}

/// The first is 1.
pub fn line(node: Node) -> usize {
    node.start_position().row + 1
}

/// Undoes the backslash escapes that the three languages share.
pub fn unescaped(text: &str) -> String {
    let escape = pattern!(r"(?s)\\(?:x([[:xdigit:]]{2})|u\{?([[:xdigit:]]{4})\}?|(0?[0-7]{3})|(.))");
    let plain = escape.replace_all(text, |found: &regex::Captures| {
        let digits = found.get(1).or(found.get(2)).map(|it| (it, 16)).or(found.get(3).map(|it| (it, 8)));
        if let Some((digits, radix)) = digits {
            return u32::from_str_radix(digits.as_str(), radix)
                .ok()
                .and_then(char::from_u32)
                .into_iter()
                .collect();
        }
        match &found[4] {
            "n" => "\n",
            "t" => "\t",
            "r" | "\n" => "",
            quoted @ ("\\" | "'" | "\"" | "`" | "/") => quoted,
            _ => &found[0],
        }
        .to_owned()
    });
    plain.into_owned()
}
