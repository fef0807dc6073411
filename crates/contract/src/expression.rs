//! Conditions that users write, in the Common Expression Language.

use std::collections::HashMap;
use std::sync::Arc;
use std::{fmt, thread};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use toolcanary_text::pattern;

/// In bytes. The parser recurses on a long chain of operators too.
const MAX_LENGTH: usize = 2000;
/// The parser recurses, and a settings file may be a stranger's.
const MAX_NESTING: usize = 16;
/// Brackets in strings can hide nesting from us. This much lets the parser reach its own limit, in any build.
const PARSER_STACK_BYTES: usize = 64 << 20;

/// A compiled CEL condition, with the text that it is stored and shown as.
#[derive(Clone, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Expression {
    text: String,
    program: Arc<cel::Program>,
}

/// Why an expression cannot be compiled or evaluated.
#[derive(Debug, thiserror::Error)]
pub enum ExpressionError {
    #[error("the expression is longer than {MAX_LENGTH} bytes, or nested more than {MAX_NESTING} deep")]
    TooLarge,
    #[error("the expression is not valid CEL: {0}")]
    Syntax(String),
    #[error("{0}")]
    Evaluation(String),
}

impl TryFrom<String> for Expression {
    type Error = ExpressionError;

    fn try_from(text: String) -> Result<Self, ExpressionError> {
        if text.len() > MAX_LENGTH || nesting(&text) > MAX_NESTING {
            return Err(ExpressionError::TooLarge);
        }
        let compile = || cel::Program::compile(&text).map_err(|error| error.to_string());
        let compiled = thread::scope(|scope| {
            let parser = thread::Builder::new().stack_size(PARSER_STACK_BYTES).spawn_scoped(scope, compile);
            parser.ok()?.join().ok()
        });
        match compiled.unwrap_or_else(|| Err("it cannot be parsed".to_owned())) {
            Ok(program) => Ok(Self { text, program: Arc::new(program) }),
            // The later lines only draw the place.
            Err(error) => Err(ExpressionError::Syntax(error.lines().next().unwrap_or_default().to_owned())),
        }
    }
}

impl Expression {
    /// Evaluates it, with each field of the object `variables` as a variable.
    pub fn holds(&self, variables: &Value) -> Result<bool, ExpressionError> {
        let mut context = cel::Context::default();
        for (name, value) in variables.as_object().into_iter().flatten() {
            context.add_variable_from_value(name.as_str(), converted(value));
        }
        match self.program.execute(&context) {
            Ok(cel::Value::Bool(holds)) => Ok(holds),
            Ok(_) => Err(ExpressionError::Evaluation("it gives neither true nor false".to_owned())),
            Err(error) => Err(ExpressionError::Evaluation(error.to_string())),
        }
    }

    /// The values that it is likeliest to be false at: its own texts, and its numbers with their neighbours.
    pub fn boundary_values(&self) -> Vec<Value> {
        let mut values = Vec::new();
        for found in pattern!(r#"'([^']*)'|"([^"]*)"|\b(\d+(?:\.\d+)?)\b"#).captures_iter(&self.text) {
            let text = found.extract::<1>().1[0];
            match found.get(3).and_then(|_| text.parse::<f64>().ok()) {
                Some(number) if number.fract() == 0.0 => {
                    values.extend([0, 1, -1].map(|step| Value::from((number as i64).saturating_add(step))))
                }
                Some(number) => values.extend([number, number + 0.01, number - 0.01].map(Value::from)),
                None => values
                    .extend([text.to_owned(), text.to_uppercase(), format!("a {text} a")].map(Value::from)),
            }
        }
        values
    }
}

/// How deep the brackets go.
fn nesting(text: &str) -> usize {
    let mut depth = 0_usize;
    let depths = text.chars().map(|letter| {
        depth = (depth + usize::from("([{".contains(letter))).saturating_sub(")]}".contains(letter).into());
        depth
    });
    depths.max().unwrap_or(0)
}

/// A JSON value in CEL. A whole number is an `int`, as a literal is, so that the two can be added.
fn converted(value: &Value) -> cel::Value {
    match value {
        Value::Null => cel::Value::Null,
        Value::Bool(truth) => (*truth).into(),
        Value::Number(number) => {
            number.as_i64().map_or_else(|| number.as_f64().unwrap_or(f64::NAN).into(), Into::into)
        }
        Value::String(text) => text.clone().into(),
        Value::Array(items) => items.iter().map(converted).collect::<Vec<_>>().into(),
        Value::Object(fields) => {
            let fields = fields.iter().map(|(key, field)| (key.clone(), converted(field)));
            fields.collect::<HashMap<_, _>>().into()
        }
    }
}

impl From<Expression> for String {
    fn from(expression: Expression) -> Self {
        expression.text
    }
}

impl PartialEq for Expression {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl fmt::Display for Expression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl fmt::Debug for Expression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.text.fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn holds(text: &str) -> Result<bool, ExpressionError> {
        Expression::try_from(text.to_owned())?.holds(&json!({"args": {"n": 3, "x": 2.5, "tags": ["a"]}}))
    }

    #[test]
    fn json_numbers_mix_with_literals() {
        let text = "args.n + 1 == 4 && args.x > 2 && args.n < 3.5 && args.tags.all(t, t.startsWith('a'))";
        assert!(holds(text).unwrap());
        assert!(!holds("has(args.absent)").unwrap());
    }

    #[test]
    fn bad_expressions_are_errors() {
        let chain = |link: &str| link.repeat((MAX_LENGTH - 10) / link.len()) + "1";
        for text in [
            "",
            "args.n >",
            "'",
            "args.n",
            "args.absent == 1",
            "1 / 0 == 1",
            &"(".repeat(500),
            &chain("1+"),
            &chain("1?1:"),
            &chain("a."),
        ] {
            assert!(holds(text).is_err(), "{text}");
        }
    }

    #[test]
    fn nesting_that_strings_hide_is_an_error() {
        let nested = |opening: &str, depth| format!("{}1{} != []", opening.repeat(depth), "]".repeat(depth));
        assert!(holds(&nested("[", MAX_NESTING)).unwrap());
        assert!(matches!(holds(&nested("[']',", 300)), Err(ExpressionError::Syntax(_))));
    }
}
