//! Input that a tool says it refuses, beyond what its schema can say.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use toolcanary_text::{around, name_words, pattern};

use crate::expression::Expression;
use crate::role::Role;
use crate::schema::{Argument, Position, Schema};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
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
        Self {
            argument: argument.to_owned(),
            values,
            when: None,
            returns: Returns::Error,
            because: words.to_owned(),
        }
    }
}

/// What a forbidden call may return.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Value", into = "Value")]
#[non_exhaustive]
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
    let sentences: Vec<&str> = pattern!(r"\.(\s|$)|\n")
        .split(tool.split_once(' ').map_or("", |(_, description)| description))
        .collect();
    let arguments = schema.arguments();
    let rule = |(argument, (_, role)): (&Argument, &(Position, Role))| {
        let name = format!(" {} ", name_words(&argument.name).join(" "));
        let is_alone =
            arguments.iter().filter(|other| other.takes_number == argument.takes_number).count() == 1;
        let is_about_it =
            |sentence: &&&str| is_alone || format!(" {} ", name_words(sentence).join(" ")).contains(&name);
        let own = sentences
            .iter()
            .filter(is_about_it)
            .fold(argument.description.to_lowercase(), |text, it| format!("{text}\n{it}"));
        let (values, words) = if argument.takes_number { of_number(&own) } else { of_text(&own, *role) }?;
        let nodes = &schema.slots().iter().find(|slot| slot.position == argument.position)?.alternatives;
        let values: Vec<Value> =
            values.into_iter().filter(|value| nodes.iter().any(|it| schema.accepts(it, value))).collect();
        let (argument, because) = (argument.position.to_string(), around(&own, words));
        (!values.is_empty()).then(|| Forbidden {
            argument,
            values,
            when: None,
            returns: returns(&own),
            because,
        })
    };
    arguments.iter().zip(roles).filter_map(rule).collect()
}

type Found = Option<(Vec<Value>, std::ops::Range<usize>)>;

/// Only the wording of a duty counts. "Maximum 100" may as well mean that more is cut to 100.
fn of_number(text: &str) -> Found {
    let number = |digits: regex::Match| digits.as_str().replace(',', "").parse::<i32>().ok().map(i64::from);
    if let Some(found) = pattern!(
        r"(?:must|has to|only) (?:\w+ ){0,3}?(?:between|from) (-?\d[\d,]*) (?:and|to) (-?\d[\d,]*)\b"
    )
    .captures(text)
    {
        let (low, high) = (number(found.get(1)?)?, number(found.get(2)?)?);
        return Some((vec![json!(low - 1), json!(high + 1)], found.get(0)?.range()));
    }
    let bound = pattern!(
        r"(?:must be (?:at most|no more than|less than|under|below)|(?:must not|cannot|may not) exceed|(?:refus|reject)\w* (?:\w+ ){0,2}(?:over|above)) \$?(\d[\d,]*)\b|must be (?:at least|greater than|more than|above) (\d[\d,]*)\b"
    );
    if let Some(found) = bound.captures(text) {
        let value = found
            .get(1)
            .and_then(number)
            .map(|high| high + 1)
            .or_else(|| Some(number(found.get(2)?)? - 1))?;
        return Some((vec![json!(value)], found.get(0)?.range()));
    }
    let sign = pattern!(
        r"must be (?:an? )?(?:strictly )?(positive|non-?negative|greater than zero)|(?:must not|cannot|may not) be negative|(?:refus|reject)\w* (?:\w+ )?negative|negative (?:\w+ ){0,2}(?:refused|rejected|not allowed)"
    );
    sign.find(text).map(|found| (vec![json!(-1)], found.range()))
}

fn of_text(text: &str, role: Role) -> Found {
    let rules: [(&regex::Regex, bool, &[&str]); 6] = [
        (
            pattern!(
                r"\bonly ([[:word:]]+ ){0,2}select\b|\bselect ([[:word:]]+ ){0,2}only|\bread.only (sql )?(quer|statement)"
            ),
            role == Role::Sql,
            &["CREATE TABLE toolcanary_sample (id INTEGER)"],
        ),
        (
            pattern!(r"(only|must (be|use|start with)) (an? )?https\b|\bhttps(://)? (\w+ )?only"),
            role == Role::Url,
            &["http://site.test/sample"],
        ),
        (
            pattern!(
                r"must (be|contain) ([[:word:]]+ ){0,2}(alphanumeric|letters)|only (\w+ )?(letters|alphanumeric)|(letters|digits|alphanumeric)( \w+){0,3} only"
            ),
            true,
            &["sam ple!"],
        ),
        (pattern!(r"must be (an? )?valid e-?mail"), true, &["sample"]),
        (pattern!(r"must be (one of|either)\b"), true, &["toolcanary-sample"]),
        (pattern!(r"(must not|cannot|may not) be (empty|blank)|must be non-?empty"), true, &[""]),
    ];
    let longest =
        pattern!(r"(?:at most|no (?:more|longer) than|(?:must not|cannot|may not) exceed) (\d{1,4}) char")
            .captures(text);
    let too_long = longest.and_then(|found| {
        Some((vec![json!("a".repeat(found[1].parse::<usize>().ok()? + 1))], found.get(0)?.range()))
    });
    let mut applying = rules.into_iter().filter(|(_, applies, _)| *applies);
    applying
        .find_map(|(rule, _, values)| {
            Some((values.iter().map(|it| json!(it)).collect(), rule.find(text)?.range()))
        })
        .or(too_long)
}

fn returns(text: &str) -> Returns {
    let fallback = pattern!(r#"(?:otherwise|else|invalid[[:word:] ]{0,20}),? (?:it )?(?:returns?|gives?) ['"`]?(null|none|false|-?\d+|\[\]|\{\})"#).captures(text);
    match fallback {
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
        let schema =
            Schema::compile(&json!({"properties": {"amount": property, "note": {"type": "boolean"}}}))
                .unwrap();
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
