//! URI templates (RFC 6570), expanded without percent-encoding or cutting, since a client may send any URI.

use serde_json::Value;

use crate::limits::MAX_MESSAGE_BYTES;

/// What stands between a pair of braces.
struct Expression<'a> {
    operator: Option<char>,
    list: &'a str,
}

impl<'a> Expression<'a> {
    fn new(text: &'a str) -> Self {
        match text.strip_prefix(['+', '#', '.', '/', ';', '?', '&']) {
            Some(list) => Expression { operator: text.chars().next(), list },
            None => Expression { operator: None, list: text },
        }
    }

    fn names(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        let names = self.list.split(',').filter_map(|variable| variable.split([':', '*']).next());
        names.map(str::trim).filter(|name| !name.is_empty())
    }

    fn expand(&self, arguments: &Value, uri: &mut String) {
        let (mut before, between, is_named) = match self.operator {
            Some('#') => ("#", ",", false),
            Some('.') => (".", ".", false),
            Some('/') => ("/", "/", false),
            Some(';') => (";", ";", true),
            Some('?') => ("?", "&", true),
            Some('&') => ("&", "&", true),
            _ => ("", ",", false),
        };
        for name in self.names() {
            let value = match &arguments[name] {
                // A template may repeat a variable without end. Such a URI is refused when it is sent.
                _ if uri.len() > MAX_MESSAGE_BYTES => return,
                Value::Null => continue,
                Value::String(text) => text.clone(),
                other => other.to_string(),
            };
            uri.push_str(std::mem::replace(&mut before, between));
            if is_named {
                uri.extend([name, if value.is_empty() && between == ";" { "" } else { "=" }]);
            }
            uri.push_str(&value);
        }
    }
}

/// Each literal part, with the expression that follows it.
fn parts(template: &str) -> impl Iterator<Item = (&str, Option<Expression<'_>>)> {
    template.split_inclusive('}').map(|part| {
        match part.strip_suffix('}').and_then(|it| it.rsplit_once('{')) {
            Some((literal, expression)) => (literal, Some(Expression::new(expression))),
            None => (part, None),
        }
    })
}

/// Each variable, and whether a URI needs it. Those of a query or a fragment can be left out.
pub(crate) fn variables(template: &str) -> impl Iterator<Item = (&str, bool)> {
    parts(template).filter_map(|(_, expression)| expression).flat_map(|expression| {
        let required = !matches!(expression.operator, Some('?' | '&' | '#' | ';'));
        expression.names().map(move |name| (name, required))
    })
}

pub(crate) fn expand(template: &str, arguments: &Value) -> String {
    let mut uri = String::new();
    for (literal, expression) in parts(template) {
        uri.push_str(literal);
        if let Some(expression) = expression {
            expression.expand(arguments, &mut uri);
        }
    }
    uri
}
