//! Inserts a coverage hit into each function, branch and loop of a script, a report into each comparison, and no
//! line breaks.

use oxc_allocator::Allocator;
use oxc_ast::ast::{
    ArrowFunctionBody, BinaryExpression, CallExpression, CatchClause, ComputedMemberExpression,
    ConditionalExpression, Decorator, DoWhileStatement, Expression, ExpressionStatement, ForInStatement,
    ForOfStatement, ForStatement, FunctionBody, IfStatement, LogicalExpression, Program, Statement,
    StaticMemberExpression, SwitchCase, SwitchStatement, TSEnumDeclaration, WhileStatement, WithStatement,
};
use oxc_ast_visit::{Visit, walk};
use oxc_parser::{ParseOptions, Parser};
use oxc_span::{GetSpan, SourceType};

use super::comparisons::Reporter;

/// The global function that `instrumentation/node/hits.cjs` defines.
pub(crate) const HIT: &str = "__tcHit";
/// No re-export that a compiler writes is longer.
const MAX_EXPORT_IDIOM_BYTES: usize = 1000;

/// Returns `source` with hits that are numbered from `first_slot`, or nothing if that cannot
/// be done safely. Hostile source can overflow the stack or take very long.
pub(crate) fn with_hits(source: &str, extension: &str, first_slot: u16) -> Option<String> {
    if source.contains(HIT) {
        return None;
    }
    let source_type = source_type(extension);
    let mut allocator = Allocator::default();
    let mut rewriter = Rewriter {
        source,
        next_slot: first_slot,
        insertions: Vec::new(),
        is_in_test: false,
        statement_start: 0,
    };
    rewriter.visit_program(&parse(&allocator, source, source_type)?);
    let rewritten = rewriter.apply()?;
    allocator.reset();
    // A mistake of ours must cost coverage, never the server's start.
    parse(&allocator, &rewritten, source_type)?;
    Some(rewritten)
}

pub(crate) fn source_type(extension: &str) -> SourceType {
    match SourceType::from_extension(extension) {
        Ok(known) if known.is_typescript() => known,
        Ok(known) => known.with_jsx(true),
        Err(_) => SourceType::unambiguous(),
    }
}

pub(crate) fn parse<'a>(allocator: &'a Allocator, source: &'a str, kind: SourceType) -> Option<Program<'a>> {
    let options = ParseOptions { allow_return_outside_function: true, ..ParseOptions::default() };
    let parsed = Parser::new(allocator, source, kind).with_options(options).parse();
    (!parsed.panicked && parsed.diagnostics.is_empty()).then_some(parsed.program)
}

/// Collects the text to insert while it visits a script's syntax tree.
struct Rewriter<'s> {
    source: &'s str,
    next_slot: u16,
    /// Offsets and text. Those at one offset are applied in this order.
    insertions: Vec<(u32, String)>,
    /// Whether this is the condition of an `if`.
    is_in_test: bool,
    statement_start: u32,
}

impl Rewriter<'_> {
    fn apply(mut self) -> Option<String> {
        self.insertions.sort_by_key(|(offset, _)| *offset);
        let mut output = String::with_capacity(2 * self.source.len());
        let mut copied = 0;
        for (offset, text) in &self.insertions {
            output.push_str(self.source.get(copied..*offset as usize)?);
            output.push_str(text);
            copied = *offset as usize;
        }
        output.push_str(self.source.get(copied..)?);
        Some(output)
    }

    fn next_hit(&mut self) -> String {
        let slot = self.next_slot;
        self.next_slot = slot.wrapping_add(1);
        // `typeof` lets a function that was turned into text run where there is no instrumentation.
        format!("typeof {HIT}=='function'&&{HIT}({slot})")
    }

    fn insert_hit(&mut self, offset: u32, before: &str, after: &str) {
        let hit = self.next_hit();
        self.insertions.push((offset, format!("{before}{hit}{after}")));
    }

    fn mark_statement(&mut self, statement: &Statement<'_>) {
        let span = statement.span();
        if matches!(statement, Statement::BlockStatement(_)) {
            self.insert_hit(span.start + 1, "", ";");
            self.visit_statement(statement);
        } else {
            self.insert_hit(span.start, "{", ";");
            self.visit_statement(statement);
            self.insertions.push((span.end, "}".to_owned()));
        }
    }

    fn mark_expression(&mut self, expression: &Expression<'_>) {
        let hit = self.next_hit();
        self.visit_after(Some(hit), expression);
    }

    /// Visits the expression, and has `code` run just before it.
    fn visit_after(&mut self, code: Option<String>, expression: &Expression<'_>) {
        let span = expression.span();
        // After `n++` or `() => {}` such a token begins a new statement. After our `)` it would not.
        let rest = || skip_trivia(self.source.get(span.end as usize..).unwrap_or_default());
        let Some(code) = code.filter(|_| !rest().starts_with(['(', '[', '`', '+', '-', '/', '<', '*']))
        else {
            return self.visit_expression(expression);
        };
        self.insertions.push((span.start, format!("({code},")));
        self.visit_expression(expression);
        self.insertions.push((span.end, ")".to_owned()));
    }
}

fn skip_trivia(mut text: &str) -> &str {
    loop {
        text = text.trim_start_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
        let after_comment = match text.split_at_checked(2) {
            Some(("//", comment)) => comment.split_once(['\n', '\r', '\u{2028}', '\u{2029}']),
            Some(("/*", comment)) => comment.split_once("*/"),
            _ => return text,
        };
        text = after_comment.map_or("", |(_, rest)| rest);
    }
}

impl<'a> Visit<'a> for Rewriter<'_> {
    fn visit_function_body(&mut self, body: &FunctionBody<'a>) {
        // V8 prints a warning for asm.js that is no longer valid.
        if body.directives.iter().any(|it| it.directive == "use asm") {
            return;
        }
        match body.directives.last() {
            Some(directive) => self.insert_hit(directive.span.end, ";", ";"),
            None => self.insert_hit(body.span.start + 1, "", ";"),
        }
        walk::walk_function_body(self, body);
    }

    fn visit_arrow_function_body(&mut self, body: &ArrowFunctionBody<'a>) {
        match body.as_expression() {
            Some(expression) => self.mark_expression(expression),
            None => walk::walk_arrow_function_body(self, body),
        }
    }

    fn visit_if_statement(&mut self, statement: &IfStatement<'a>) {
        self.is_in_test = true;
        self.visit_expression(&statement.test);
        self.is_in_test = false;
        self.mark_statement(&statement.consequent);
        match &statement.alternate {
            Some(chained @ Statement::IfStatement(_)) => self.visit_statement(chained),
            Some(alternate) => self.mark_statement(alternate),
            None => self.insert_hit(statement.consequent.span().end, "else{", "}"),
        }
    }

    fn visit_conditional_expression(&mut self, expression: &ConditionalExpression<'a>) {
        self.visit_expression(&expression.test);
        self.mark_expression(&expression.consequent);
        match &expression.alternate {
            chained @ Expression::ConditionalExpression(_) => self.visit_expression(chained),
            alternate => self.mark_expression(alternate),
        }
    }

    fn visit_logical_expression(&mut self, expression: &LogicalExpression<'a>) {
        self.visit_expression(&expression.left);
        self.mark_expression(&expression.right);
    }

    fn visit_binary_expression(&mut self, expression: &BinaryExpression<'a>) {
        self.visit_expression(&expression.left);
        self.visit_after(Reporter(self.source).of_operator(expression), &expression.right);
    }

    fn visit_computed_member_expression(&mut self, member: &ComputedMemberExpression<'a>) {
        self.visit_expression(&member.object);
        self.visit_after(Reporter(self.source).of_lookup(member), &member.expression);
    }

    fn visit_expression_statement(&mut self, statement: &ExpressionStatement<'a>) {
        self.statement_start = statement.span.start;
        self.visit_expression(&statement.expression);
    }

    /// A missing field matters where it is tested, or where a further one is taken from it. A bracket at the start of a
    /// statement would join it to the one before.
    fn visit_static_member_expression(&mut self, member: &StaticMemberExpression<'a>) {
        match Reporter::of_fields(member) {
            Some((report, root, depth))
                if (self.is_in_test || depth > 1) && member.span.start != self.statement_start =>
            {
                self.visit_after(Some(report), root);
            }
            _ => self.visit_expression(&member.object),
        }
    }

    /// It may not start with a bracket.
    fn visit_decorator(&mut self, _: &Decorator<'a>) {}

    fn visit_switch_statement(&mut self, statement: &SwitchStatement<'a>) {
        self.visit_after(Reporter(self.source).of_switch(statement), &statement.discriminant);
        self.visit_switch_cases(&statement.cases);
    }

    fn visit_switch_case(&mut self, case: &SwitchCase<'a>) {
        if let Some(first) = case.consequent.first() {
            self.insert_hit(first.span().start, "", ";");
        }
        walk::walk_switch_case(self, case);
    }

    fn visit_catch_clause(&mut self, clause: &CatchClause<'a>) {
        self.insert_hit(clause.body.span.start + 1, "", ";");
        if let Some(report) = Reporter::of_catch(clause) {
            self.insertions.push((clause.body.span.start + 1, report + ";"));
        }
        walk::walk_catch_clause(self, clause);
    }

    fn visit_while_statement(&mut self, statement: &WhileStatement<'a>) {
        self.visit_expression(&statement.test);
        self.mark_statement(&statement.body);
    }

    fn visit_do_while_statement(&mut self, statement: &DoWhileStatement<'a>) {
        self.mark_statement(&statement.body);
        self.visit_expression(&statement.test);
    }

    fn visit_for_statement(&mut self, statement: &ForStatement<'a>) {
        if let Some(init) = &statement.init {
            self.visit_for_statement_init(init);
        }
        for expression in statement.test.iter().chain(&statement.update) {
            self.visit_expression(expression);
        }
        self.mark_statement(&statement.body);
    }

    fn visit_for_in_statement(&mut self, statement: &ForInStatement<'a>) {
        self.visit_expression(&statement.right);
        self.mark_statement(&statement.body);
    }

    fn visit_for_of_statement(&mut self, statement: &ForOfStatement<'a>) {
        self.visit_expression(&statement.right);
        self.mark_statement(&statement.body);
    }

    /// Node finds the named exports of CommonJS by the exact tokens of these two idioms.
    fn visit_call_expression(&mut self, call: &CallExpression<'a>) {
        let text = call.span.source_text(self.source);
        let is_export_idiom = (text.starts_with("Object.defineProperty") || text.starts_with("Object.keys"))
            && text.len() <= MAX_EXPORT_IDIOM_BYTES
            && text.contains("exports");
        if is_export_idiom {
            return;
        }
        match Reporter(self.source).of_method(call) {
            Some((report, argument)) => {
                self.visit_expression(&call.callee);
                self.visit_after(Some(report), argument);
            }
            None => walk::walk_call_expression(self, call),
        }
    }

    /// The object of a `with` would see the hit function's name being looked up.
    fn visit_with_statement(&mut self, _: &WithStatement<'a>) {}

    /// The members of an enum have to stay constant expressions.
    fn visit_ts_enum_declaration(&mut self, _: &TSEnumDeclaration<'a>) {}
}
