//! Parses code with tree-sitter, whose grammars read on past a syntax error, as examples in prose need.

mod script;
mod shell;
mod syntax;
mod tree;

use std::ops::ControlFlow;

use toolcanary_text::pattern;
use toolcanary_text::shell::with_line_ends_marked;
use tree_sitter::{ParseOptions, Parser, Tree};

use self::syntax::Syntax;
pub use self::syntax::unescaped;
pub use self::tree::{Expr, Function, Item};

/// The parser reports its progress every hundred steps. Ordinary code takes a step or two for each byte, and
/// recovering from errors can take far more.
const BYTES_PER_REPORT: usize = 10;
const FREE_REPORTS: usize = 100;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Language {
    Shell,
    Python,
    /// With TypeScript.
    JavaScript,
}

impl Language {
    /// The language of an interpreter, a file's ending or a code block's label, in lower case.
    pub fn named(name: &str) -> Option<Self> {
        match name.trim_end_matches(|it: char| it.is_ascii_digit() || it == '.') {
            "sh" | "bash" | "zsh" | "dash" | "ksh" | "fish" | "shell" | "command" => Some(Self::Shell),
            "py" | "python" | "pyw" => Some(Self::Python),
            "js" | "mjs" | "cjs" | "jsx" | "ts" | "mts" | "cts" | "tsx" | "javascript" | "typescript"
            | "node" | "nodejs" | "deno" | "bun" | "ts-node" => Some(Self::JavaScript),
            _ => None,
        }
    }

    /// The language of a file, by its first line or else its ending.
    pub fn of_file(name: &str, text: &str) -> Option<Self> {
        let interpreter = pattern!(r"\A#!\s*\S*/(?:env +(?:-\S+ +)*)?([\w.-]+)").captures(text);
        let ending = || Self::named(&name.rsplit_once('.')?.1.to_lowercase());
        interpreter.and_then(|it| Self::named(&it[1])).or_else(ending)
    }
}

/// The tree of some code. `None` if it is nested too deeply, or would take too long to parse.
pub fn parse(code: &str, language: Language) -> Option<Expr> {
    let mut tree = syntax_tree(code, language)?;
    let mended = if language == Language::Shell { with_line_ends_marked(code, &tree) } else { None };
    if let Some(mended) = &mended {
        tree = syntax_tree(mended, language)?;
    }
    let syntax = Syntax::new(mended.as_deref().unwrap_or(code));
    let whole = match language {
        Language::Shell => shell::Lowering(&syntax).lower(tree.root_node()),
        _ => script::Lowering(&syntax).lower(tree.root_node()),
    };
    syntax.is_whole().then_some(whole)
}

fn syntax_tree(code: &str, language: Language) -> Option<Tree> {
    let grammar = match language {
        Language::Shell => tree_sitter_bash::LANGUAGE,
        Language::Python => tree_sitter_python::LANGUAGE,
        Language::JavaScript => tree_sitter_typescript::LANGUAGE_TSX,
    };
    let mut parser = Parser::new();
    parser.set_language(&grammar.into()).ok()?;
    let mut reports = 0..FREE_REPORTS + code.len() / BYTES_PER_REPORT;
    let mut progress = |_: &_| reports.next().map_or(ControlFlow::Break(()), |_| ControlFlow::Continue(()));
    let options = ParseOptions::new().progress_callback(&mut progress);
    let mut bytes_from = |start: usize, _| code.as_bytes().get(start..).unwrap_or_default();
    parser.parse_with_options(&mut bytes_from, None, Some(options))
}
