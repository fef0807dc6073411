//! Writes the code that reports a comparison to `instrumentation/node/comparisons.cjs`.
//!
//! A report evaluates the operands a second time, just before the last of them is due. So it is made only where they
//! can have no effect, and it runs only while the host watches.

use oxc_ast::ast::{
    BinaryExpression, BinaryOperator, CallExpression, CatchClause, ChainElement, ComputedMemberExpression,
    Expression, MemberExpression, StaticMemberExpression, SwitchStatement,
};
use oxc_span::GetSpan;

/// A global that is a function while the host watches.
const REPORT: &str = "__tcCompare";
/// A longer operand is data, and copying it would bloat the script.
const MAX_OPERAND_BYTES: usize = 1000;
/// Methods that only derive one text, or list, from another.
const PURE_METHODS: [&str; 9] =
    ["at", "extname", "keys", "slice", "split", "substring", "toLowerCase", "toUpperCase", "trim"];

/// Names that bundlers and Node look for as they are written.
const NO_DATA: [&str; 4] = ["exports", "module", "process", "require"];

/// Makes reports from the source of one script.
pub(super) struct Reporter<'s>(pub &'s str);

impl Reporter<'_> {
    pub fn of_operator(
        &self,
        BinaryExpression { left, operator, right, .. }: &BinaryExpression,
    ) -> Option<String> {
        match (left, right) {
            _ if *operator == BinaryOperator::In => self.report("member", right, left),
            _ if !operator.is_equality() => None,
            (Expression::StaticMemberExpression(member), Expression::NumericLiteral(length))
                if member.property.name == "length" =>
            {
                self.report("length", &member.object, right).filter(|_| length.value > 1.0)
            }
            _ => self.report("equal", left, right),
        }
    }

    /// For `a.b.c`: the report, `a`, and how many fields are taken. It shows a miss in a copy of an answer.
    pub fn of_fields<'c, 'a>(
        member: &'c StaticMemberExpression<'a>,
    ) -> Option<(String, &'c Expression<'a>, usize)> {
        let (mut names, mut object) = (vec![member.property.name.as_str()], &member.object);
        while let Expression::StaticMemberExpression(inner) = object {
            names.insert(0, inner.property.name.as_str());
            object = &inner.object;
        }
        let Expression::Identifier(root) = object else { return None };
        let is_data = root.name.starts_with(char::is_lowercase) && !NO_DATA.contains(&root.name.as_str());
        is_data.then(|| {
            (report("fields", root.name.as_str(), format!("'{}'", names.join("."))), object, names.len())
        })
    }

    /// An error that is caught may never reach a reply.
    pub fn of_catch(clause: &CatchClause) -> Option<String> {
        Some(report("caught", clause.param.as_ref()?.pattern.get_identifier_name()?.as_str(), "0"))
    }

    /// A key of one letter is a loop's index.
    pub fn of_lookup(&self, member: &ComputedMemberExpression) -> Option<String> {
        let key = &member.expression;
        self.report("member", &member.object, key).filter(|_| !key.is_literal() && key.span().size() > 1)
    }

    pub fn of_switch(&self, statement: &SwitchStatement) -> Option<String> {
        let labels = statement.cases.iter().filter_map(|case| self.operand(case.test.as_ref()?));
        let labels = format!("[{}]", labels.collect::<Vec<_>>().join(","));
        Some(report("member", labels, self.operand(&statement.discriminant)?))
    }

    /// The report, and the call's last argument.
    pub fn of_method<'c, 'a>(&self, call: &'c CallExpression<'a>) -> Option<(String, &'c Expression<'a>)> {
        let Expression::StaticMemberExpression(method) = &call.callee else { return None };
        let (owner, argument) = match &call.arguments[..] {
            [argument] => (&method.object, argument.as_expression()?),
            [owner, argument] if is_key_test(method) => {
                let (owner, key) = (owner.as_expression()?, argument.as_expression()?);
                return Some((self.report("member", owner, key)?, key));
            }
            _ => return None,
        };
        let report = match method.property.name.as_str() {
            "startsWith" => self.report("prefix", owner, argument),
            "endsWith" => self.report("suffix", owner, argument),
            "includes" | "indexOf" | "has" | "get" | "hasOwnProperty" => {
                self.report("member", owner, argument)
            }
            "match" => self.report("pattern", owner, argument),
            "test" | "exec" => self.report("pattern", argument, owner),
            _ => None,
        };
        Some((report?, argument))
    }

    fn report(&self, kind: &str, first: &Expression, second: &Expression) -> Option<String> {
        Some(report(kind, self.operand(first)?, self.operand(second)?))
    }

    fn operand(&self, expression: &Expression) -> Option<String> {
        let text = expression.span().source_text(self.0);
        let breaks = ['\n', '\r', '\u{2028}', '\u{2029}'];
        // Lines can be joined unless a comment or a string runs to the end of one.
        let is_joinable = || !text.contains(breaks) || !text.contains("//") && !text.contains('\\');
        (text.len() <= MAX_OPERAND_BYTES && is_pure(expression) && is_joinable())
            .then(|| text.replace(breaks, " "))
    }
}

fn report(kind: &str, first: impl AsRef<str>, second: impl AsRef<str>) -> String {
    format!("typeof {REPORT}=='function'&&{REPORT}('{kind}',{},{})", first.as_ref(), second.as_ref())
}

/// Whether it is `Object.hasOwn`, or `hasOwnProperty.call`.
fn is_key_test(method: &StaticMemberExpression) -> bool {
    let owner = method.object.as_member_expression().and_then(MemberExpression::static_property_name);
    method.property.name == "hasOwn" || method.property.name == "call" && owner == Some("hasOwnProperty")
}

/// Whether it may be a text, a number or a collection, and evaluating it changes nothing.
fn is_pure(expression: &Expression) -> bool {
    match expression.get_inner_expression() {
        Expression::Identifier(identifier) => identifier.name != "undefined",
        Expression::StringLiteral(_)
        | Expression::NumericLiteral(_)
        | Expression::RegExpLiteral(_)
        | Expression::ThisExpression(_) => true,
        Expression::ArrayExpression(array) => {
            array.elements.iter().all(|it| it.as_expression().is_some_and(is_pure))
        }
        Expression::CallExpression(call) => is_pure_call(call),
        Expression::ChainExpression(chain) => match &chain.expression {
            ChainElement::CallExpression(call) => is_pure_call(call),
            other => other.as_member_expression().is_some_and(is_pure_member),
        },
        other => other.as_member_expression().is_some_and(is_pure_member),
    }
}

fn is_pure_member(member: &MemberExpression) -> bool {
    is_pure(member.object())
        && !matches!(member, MemberExpression::ComputedMemberExpression(it) if !is_pure(&it.expression))
}

fn is_pure_call(call: &CallExpression) -> bool {
    let Expression::StaticMemberExpression(method) = &call.callee else { return false };
    PURE_METHODS.contains(&method.property.name.as_str())
        && is_pure(&method.object)
        && call.arguments.iter().all(|it| it.as_expression().is_some_and(is_pure))
}
