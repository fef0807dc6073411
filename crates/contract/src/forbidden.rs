//! Input that a tool says it refuses, beyond what its schema can say.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use toolcanary_text::{around, name_words, pattern};

use crate::expression::Expression;
use crate::role::Role;
use crate::schema::{Argument, Position, Schema};

/// A rule on one argument: the values that the tool must refuse there.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Forbidden {
    /// A JSON pointer.
    pub argument: String,
    /// These are sent, and are forbidden.
    #[serde(default)]
    pub values: Vec<Value>,
    /// So are any arguments for which this holds.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub when: Option<Expression>,
    #[serde(default)]
    pub returns: Returns,
    /// The words that it came from. A rule without them is the user's own.
    #[serde(default)]
    pub because: String,
}

impl Forbidden {
    /// A rule that was read from the tool's own `words`.
    pub fn read_from(words: &str, argument: &str, values: Vec<Value>) -> Self {
        let argument = argument.to_owned();
        Self { argument, values, when: None, returns: Returns::Error, because: words.to_owned() }
    }
}

/// What a forbidden call may return.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Value", into = "Value")]
pub enum Returns {
    #[default]
    Error,
    /// An error, or one of these texts.
    Fallback(Vec<String>),
    Anything,
}

impl TryFrom<Value> for Returns {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, &'static str> {
        let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        match &value {
            Value::String(word) if word == "error" => Ok(Self::Error),
            Value::String(word) if word == "anything" => Ok(Self::Anything),
            Value::Array(fallbacks) => Ok(Self::Fallback(fallbacks.iter().map(text).collect())),
            _ => Err("expected \"error\", \"anything\" or a list of replies"),
        }
    }
}

impl From<Returns> for Value {
    fn from(returns: Returns) -> Self {
        match returns {
            Returns::Error => "error".into(),
            Returns::Fallback(texts) => texts.into(),
            Returns::Anything => "anything".into(),
        }
    }
}

impl Returns {
    /// Whether a call that was not refused may answer with `text`.
    pub fn allows(&self, text: &str) -> bool {
        match self {
            Self::Error => false,
            Self::Fallback(texts) => texts.iter().any(|own| own == text.trim()),
            Self::Anything => true,
        }
    }
}

/// The rules in the arguments' descriptions, and in the sentences of the tool's that are about one argument.
pub(crate) fn stated(schema: &Schema, roles: &[(Position, Role)], tool: &str) -> Vec<Forbidden> {
    let description = tool.split_once(' ').unwrap_or_default().1;
    // Unlike `toolcanary_text::sentences`, this keeps a sentence such as `it must not hold ! or ?` whole.
    let sentences: Vec<&str> = pattern!(r"\.(\s|$)|\n").split(description).collect();
    let spaced = |text: &str| format!(" {} ", name_words(text).join(" "));
    let arguments = schema.arguments();
    let rule = |(argument, (_, role)): (&Argument, &(Position, Role))| {
        let name = spaced(&argument.name);
        let is_alone = arguments.iter().filter(|it| it.takes_number == argument.takes_number).count() == 1;
        let mut text = argument.description.to_lowercase();
        for sentence in sentences.iter().filter(|sentence| is_alone || spaced(sentence).contains(&name)) {
            text.extend(["\n", sentence]);
        }
        let (mut values, words) =
            if argument.takes_number { of_number(&text) } else { of_text(&text, *role) }?;
        let nodes = &schema.slots().iter().find(|slot| slot.position == argument.position)?.alternatives;
        values.retain(|value| nodes.iter().any(|it| schema.accepts(it, value)));
        let rule = Forbidden::read_from(&around(&text, words), &argument.position.to_string(), values);
        Some(Forbidden { returns: returns(&text), ..rule })
    };
    arguments.iter().zip(roles).filter_map(rule).filter(|rule| !rule.values.is_empty()).collect()
}

/// Values that break a stated rule, and where the rule stands in the text.
type Violations = (Vec<Value>, std::ops::Range<usize>);

/// Only the wording of a duty counts. "Maximum 100" may as well mean that more is cut to 100.
fn of_number(text: &str) -> Option<Violations> {
    let number = |digits: regex::Match| digits.as_str().replace(',', "").parse::<i32>().ok().map(i64::from);
    let between = pattern!(
        r"(?:must|has to|only) (?:\w+ ){0,3}?(?:between|from) (-?\d[\d,]*) (?:and|to) (-?\d[\d,]*)\b"
    );
    if let Some(found) = between.captures(text) {
        let (low, high) = (number(found.get(1)?)?, number(found.get(2)?)?);
        return Some((vec![json!(low - 1), json!(high + 1)], found.get(0)?.range()));
    }
    let bound = pattern!(
        r"(?:must be (?:at most|no more than|less than|under|below)|(?:must not|cannot|may not) exceed",
        r"|(?:refus|reject)\w* (?:\w+ ){0,2}(?:over|above)) \$?(\d[\d,]*)\b",
        r"|must be (?:at least|greater than|more than|above) (\d[\d,]*)\b"
    );
    if let Some(found) = bound.captures(text) {
        let value = match found.get(1) {
            Some(high) => number(high)? + 1,
            None => number(found.get(2)?)? - 1,
        };
        return Some((vec![json!(value)], found.get(0)?.range()));
    }
    let sign = pattern!(
        r"must be (?:an? )?(?:strictly )?(positive|non-?negative|greater than zero)",
        r"|(?:must not|cannot|may not) be negative|(?:refus|reject)\w* (?:\w+ )?negative",
        r"|negative (?:\w+ ){0,2}(?:refused|rejected|not allowed)"
    );
    sign.find(text).map(|found| (vec![json!(-1)], found.range()))
}

fn of_text(text: &str, role: Role) -> Option<Violations> {
    let only_select = pattern!(
        r"\bonly ([[:word:]]+ ){0,2}select\b|\bselect ([[:word:]]+ ){0,2}only",
        r"|\bread.only (sql )?(quer|statement)"
    );
    let only_https = pattern!(r"(only|must (be|use|start with)) (an? )?https\b|\bhttps(://)? (\w+ )?only");
    let only_letters = pattern!(
        r"must (be|contain) ([[:word:]]+ ){0,2}(alphanumeric|letters)|only (\w+ )?(letters|alphanumeric)",
        r"|(letters|digits|alphanumeric)( \w+){0,3} only"
    );
    for (rule, applies, value) in [
        (only_select, role == Role::Sql, "CREATE TABLE toolcanary_sample (id INTEGER)"),
        (only_https, role == Role::Url, "http://site.test/sample"),
        (only_letters, true, "sam ple!"),
        (pattern!(r"must be (an? )?valid e-?mail"), true, "sample"),
        (pattern!(r"must be (one of|either)\b"), true, "toolcanary-sample"),
        (pattern!(r"(must not|cannot|may not) be (empty|blank)|must be non-?empty"), true, ""),
    ] {
        if applies && let Some(found) = rule.find(text) {
            return Some((vec![json!(value)], found.range()));
        }
    }
    let max_length =
        pattern!(r"(?:at most|no (?:more|longer) than|(?:must not|cannot|may not) exceed) (\d{1,4}) char");
    let found = max_length.captures(text)?;
    Some((vec![json!("a".repeat(found[1].parse::<usize>().ok()? + 1))], found.get(0)?.range()))
}

fn returns(text: &str) -> Returns {
    let fallback = pattern!(
        r#"(?:otherwise|else|invalid[[:word:] ]{0,20}),? (?:it )?(?:returns?|gives?) ['"`]?"#,
        r#"(null|none|false|-?\d+|\[\]|\{\})"#
    );
    match fallback.captures(text) {
        Some(found) => Returns::Fallback(vec![found[1].to_owned()]),
        None if pattern!(r"clamp|capped|truncat|ignored|falls? back|rounded|treated as").is_match(text) => {
            Returns::Anything
        }
        None => Returns::Error,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rules(tool: &str, property: Value) -> Vec<(Vec<Value>, Returns)> {
        let document = json!({"properties": {"amount": property, "note": {"type": "boolean"}}});
        let schema = Schema::compile(&document).unwrap();
        let roles: Vec<_> = schema.arguments().iter().map(|it| (it.position.clone(), Role::Text)).collect();
        stated(&schema, &roles, tool).into_iter().map(|rule| (rule.values, rule.returns)).collect()
    }

    #[test]
    fn duties_become_values_to_send() {
        let number = |description| json!({"type": "integer", "description": description});
        assert_eq!(
            rules("pay the amount must be positive.", number("")),
            [(vec![json!(-1)], Returns::Error)]
        );
        assert_eq!(
            rules("pay", number("Must be between 1 and 1,000; others are clamped")),
            [(vec![json!(0), json!(1001)], Returns::Anything)]
        );
        assert_eq!(
            rules("pay", number("Cannot exceed 5, otherwise returns 0")),
            [(vec![json!(6)], Returns::Fallback(vec!["0".into()]))]
        );
    }

    #[test]
    fn what_is_no_duty_or_is_in_the_schema_is_no_rule() {
        assert_eq!(rules("pay", json!({"type": "integer", "description": "Max 100"})), []);
        assert_eq!(
            rules("pay", json!({"type": "integer", "minimum": 1, "description": "Must be positive"})),
            []
        );
    }
}
