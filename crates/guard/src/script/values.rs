//! Works out the values of a script's expressions, as far as its text decides them.
//!
//! An expression in a loop or behind a condition has several. It is evaluated once for each way in which
//! those choices can go.

use oxc_ast::ast::{
    ArrayExpression, CallExpression, Expression, IdentifierReference, ObjectExpression, ObjectPropertyKind,
    PropertyKind, TemplateLiteral,
};
use oxc_span::{GetSpan, Span};
use oxc_syntax::operator::{BinaryOperator, UnaryOperator};
use serde_json::{Map, Value};

use super::survey::{Key, Site, Source, Survey, method_of};

/// Stands for a value, or for a part of a text, that only a run would show. A shell reads it as a variable.
pub(super) const UNKNOWN: &str = "${TOOLCANARY_UNKNOWN}";
const MAX_ALTERNATIVES: usize = 256;
/// Variables that are built of each other can double in size with each one. A step costs as much as 16 bytes.
const MAX_WORK_BYTES: usize = 16 << 20;
const STEP_BYTES: usize = 16;
const MAX_DEPTH: usize = 64;

/// One evaluation.
pub(super) struct Evaluation<'s, 'a> {
    survey: &'s Survey<'a>,
    /// Each loop and condition that has been met, the way that it goes this time, and its number of ways.
    choices: Vec<(Span, usize, usize)>,
    depth: usize,
}

/// What `evaluate` gives for each way that the choices can go. `None` if that would take too long.
pub(super) fn alternatives<'a, T: PartialEq>(
    survey: &Survey<'a>,
    evaluate: impl Fn(&mut Evaluation<'_, 'a>) -> T,
) -> Option<Vec<T>> {
    let mut evaluation = Evaluation { survey, choices: Vec::new(), depth: 0 };
    let mut found = Vec::new();
    for _ in 0..MAX_ALTERNATIVES {
        let next = evaluate(&mut evaluation);
        if survey.work.get() > MAX_WORK_BYTES {
            break;
        }
        if !found.contains(&next) {
            found.push(next);
        }
        while evaluation.choices.pop_if(|(_, way, ways)| *way + 1 == *ways).is_some() {}
        let Some((_, way, _)) = evaluation.choices.last_mut() else { return Some(found) };
        *way += 1;
    }
    None
}

/// Whether it is sure to be a number, and so names no property that matters.
pub(super) fn is_number(survey: &Survey, expression: &Expression) -> bool {
    let mut open = vec![expression];
    for _ in 0..MAX_DEPTH {
        let Some(expression) = open.pop() else { return true };
        match expression {
            Expression::NumericLiteral(_) | Expression::UpdateExpression(_) => {}
            Expression::BinaryExpression(it) if it.operator == BinaryOperator::Addition => {
                open.extend([&it.left, &it.right]);
            }
            Expression::BinaryExpression(it) if it.operator.is_arithmetic() => {}
            Expression::Identifier(name) => {
                match survey
                    .variable(name)
                    .filter(|it| !it.is_assigned && it.path.is_empty())
                    .map(|it| it.source)
                {
                    Some(Source::Value(value)) => open.push(value),
                    Some(Source::Index) if !survey.fakes_methods && !survey.has_keyed_collections => {}
                    _ => return false,
                }
            }
            _ => return false,
        }
    }
    false
}

fn unknown() -> Value {
    UNKNOWN.into()
}

/// As JavaScript puts it into a text.
fn text_of(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Bool(_) => value.to_string(),
        Value::Number(number) if number.is_i64() => number.to_string(),
        _ => UNKNOWN.to_owned(),
    }
}

fn number(value: f64) -> Value {
    // Beyond this, a float has gaps between whole numbers.
    let is_whole = value.fract() == 0.0 && value.abs() < 2_f64.powi(53);
    if is_whole { (value as i64).into() } else { value.into() }
}

fn is_container(value: &Value) -> bool {
    value.is_array() || value.is_object()
}

fn part(mut whole: Value, key: &str) -> Value {
    let found = match &mut whole {
        Value::Array(items) => {
            key.parse().ok().filter(|at: &usize| at.to_string() == key).and_then(|at| items.get_mut(at))
        }
        Value::Object(fields) if !fields.contains_key(UNKNOWN) => fields.get_mut(key),
        _ => None,
    };
    found.map_or_else(unknown, Value::take)
}

impl<'a> Evaluation<'_, 'a> {
    pub fn tool(&mut self, site: &Site<'a>) -> Value {
        match &site.name {
            Key::Written(name) => name.as_str().into(),
            Key::Computed(name) => self.value(name),
        }
    }

    pub fn argument(&mut self, site: &Site<'a>) -> Value {
        match site.call.map(|call| call.arguments.first()) {
            Some(None) => Map::new().into(),
            Some(Some(argument)) => argument.as_expression().map_or_else(unknown, |it| self.value(it)),
            None => unknown(),
        }
    }

    pub fn value(&mut self, expression: &'a Expression<'a>) -> Value {
        let work = &self.survey.work;
        if self.depth == MAX_DEPTH || work.get() > MAX_WORK_BYTES {
            return unknown();
        }
        self.depth += 1;
        let value = self.known_value(expression).unwrap_or_else(unknown);
        self.depth -= 1;
        work.set(work.get() + STEP_BYTES + value.as_str().map_or(0, str::len));
        value
    }

    fn known_value(&mut self, expression: &'a Expression<'a>) -> Option<Value> {
        Some(match expression {
            Expression::StringLiteral(it) if !it.lone_surrogates => it.value.as_str().into(),
            Expression::NumericLiteral(it) => number(it.value),
            Expression::BooleanLiteral(it) => it.value.into(),
            Expression::NullLiteral(_) => Value::Null,
            Expression::UnaryExpression(it) if it.operator == UnaryOperator::UnaryNegation => {
                number(-self.value(&it.argument).as_f64()?)
            }
            Expression::TemplateLiteral(it) => self.template(it, false)?,
            Expression::TaggedTemplateExpression(it) if !self.survey.fakes_methods => {
                let (owner, name) = method_of(&it.tag)?;
                self.template(&it.quasi, true).filter(|_| owner.is_specific_id("String") && name == "raw")?
            }
            Expression::BinaryExpression(it) if it.operator == BinaryOperator::Addition => {
                let sides = [self.value(&it.left), self.value(&it.right)];
                let is_a_text = sides.iter().any(|it| it.is_string() && *it != UNKNOWN);
                is_a_text.then(|| sides.iter().map(text_of).collect::<String>())?.into()
            }
            Expression::ConditionalExpression(it) => {
                let way = self.choose(it.span, 2);
                self.value([&it.consequent, &it.alternate][way])
            }
            Expression::ArrayExpression(it) => self.list(it)?,
            Expression::ObjectExpression(it) => self.object(it),
            Expression::StaticMemberExpression(it) => part(self.value(&it.object), &it.property.name),
            Expression::ComputedMemberExpression(it) => {
                let key = text_of(&self.value(&it.expression));
                part(self.value(&it.object), &key)
            }
            Expression::CallExpression(it) => self.joined(it)?,
            Expression::Identifier(name) => self.variable(name)?,
            _ => return None,
        })
    }

    fn choose(&mut self, place: Span, ways: usize) -> usize {
        if let Some((_, way, _)) = self.choices.iter().find(|(own, ..)| *own == place) {
            return *way;
        }
        self.choices.push((place, 0, ways));
        0
    }

    fn template(&mut self, template: &'a TemplateLiteral<'a>, is_raw: bool) -> Option<Value> {
        let mut text = String::new();
        for (index, piece) in template.quasis.iter().enumerate() {
            let written = if is_raw { Some(piece.value.raw) } else { piece.value.cooked };
            text += written.filter(|_| !piece.lone_surrogates)?.as_str();
            text.extend(template.expressions.get(index).map(|it| text_of(&self.value(it))));
        }
        Some(text.into())
    }

    fn list(&mut self, list: &'a ArrayExpression<'a>) -> Option<Value> {
        list.elements.iter().map(|item| Some(self.value(item.as_expression()?))).collect()
    }

    /// One that may have further fields, or other values in these, has the key [`UNKNOWN`].
    fn object(&mut self, object: &'a ObjectExpression<'a>) -> Value {
        let mut fields = Map::new();
        for property in &object.properties {
            let more = match property {
                ObjectPropertyKind::SpreadProperty(it) => self.value(&it.argument).as_object().cloned(),
                ObjectPropertyKind::ObjectProperty(it) if it.kind == PropertyKind::Init => it
                    .key
                    .static_name()
                    .map(|name| Map::from_iter([(name.into_owned(), self.value(&it.value))])),
                ObjectPropertyKind::ObjectProperty(_) => None,
            };
            fields.extend(more.unwrap_or_else(|| Map::from_iter([(UNKNOWN.to_owned(), unknown())])));
        }
        fields.into()
    }

    /// The text of `[...].join(...)`.
    fn joined(&mut self, call: &'a CallExpression<'a>) -> Option<Value> {
        let (list, _) =
            method_of(&call.callee).filter(|(_, name)| *name == "join" && !self.survey.fakes_methods)?;
        let glue = match call.arguments.first() {
            Some(glue) => text_of(&self.value(glue.as_expression()?)),
            None => ",".to_owned(),
        };
        let texts: Vec<_> = self.value(list).as_array()?.iter().map(text_of).collect();
        (glue.len() * texts.len() <= MAX_WORK_BYTES).then(|| texts.join(&glue).into())
    }

    fn variable(&mut self, name: &IdentifierReference) -> Option<Value> {
        let variable = self.survey.variable(name).filter(|it| !it.is_assigned && !it.is_updated)?;
        let whole = match variable.source {
            Source::Value(value) => self.value(value),
            Source::Item(list) => self.item(list)?,
            Source::Given(list) if !self.survey.fakes_methods => self.item(list)?,
            _ => return None,
        };
        let value = variable.path.iter().fold(whole, |whole, key| part(whole, key));
        // Any other use could change a list or an object, unless it only reads a plain value out of it.
        let is_flat = match &value {
            Value::Array(items) => !items.iter().any(is_container),
            Value::Object(fields) => !fields.values().any(is_container),
            _ => return Some(value),
        };
        let work = &self.survey.work;
        work.set(work.get() + variable.uses.len());
        let is_harmless =
            |(at, reads_property): &(u32, bool)| *at == name.span.start || *reads_property && is_flat;
        variable.uses.iter().all(is_harmless).then_some(value)
    }

    fn item(&mut self, list: &'a Expression<'a>) -> Option<Value> {
        let Value::Array(mut items) = self.value(list) else { return None };
        let ways = Some(items.len()).filter(|it| *it > 0)?;
        // The list's own span may be that of a condition.
        let way = self.choose(Span::empty(list.span().end), ways);
        items.get_mut(way).map(Value::take)
    }
}
