//! Parses code with tree-sitter, whose grammars read on past a syntax error, as examples in prose need.

mod script;
mod shell;
mod syntax;
mod tree;

use std::cell::Cell;
use std::ops::ControlFlow;

use toolcanary_text::pattern;
use toolcanary_text::shell::with_line_ends_marked;
use tree_sitter::{ParseOptions, Parser, Tree};

use self::syntax::Syntax;
pub use self::syntax::unescaped;
pub use self::tree::{Expr, Function, Item};

/// Recovering from errors can take far more than linear time, so the parser has a budget. Its unit is a byte that is
/// read, and ordinary code takes a few tens for each of its own.
const WORK_PER_BYTE: usize = 200;
const FREE_WORK: usize = 200_000;
/// The parser reports its progress every hundred steps.
const WORK_PER_REPORT: usize = 1000;
const CHUNK_BYTES: usize = 256;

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
    let budget = Cell::new(FREE_WORK + WORK_PER_BYTE * code.len());
    let spend = |work: usize| budget.update(|left| left.saturating_sub(work));
    let mut progress = |_: &_| {
        spend(WORK_PER_REPORT);
        if budget.get() == 0 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    };
    let mut bytes_from = |start: usize, _| {
        let chunk = code.as_bytes().get(start..code.len().min(start + CHUNK_BYTES)).unwrap_or_default();
        spend(chunk.len());
        chunk
    };
    parser.parse_with_options(
        &mut bytes_from,
        None,
        Some(ParseOptions::new().progress_callback(&mut progress)),
    )
}
