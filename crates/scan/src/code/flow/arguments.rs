//! Reads the options and the other words of a command line.

use std::rc::Rc;

use toolcanary_text::is_listed;

use super::value::Value;

/// The words after a program's name.
pub struct Arguments<'a>(pub &'a [Value]);

/// The first text of a word.
pub fn spelling(word: &Value) -> Rc<str> {
    word.texts().swap_remove(0)
}

impl Arguments<'_> {
    /// Whether a word is one of these options. A short one may stand in a group, as in `-rf`.
    pub fn has(&self, options: &str) -> bool {
        self.0.iter().any(|word| is_option(&spelling(word), options))
    }

    /// The values of these options.
    pub fn values(&self, options: &str) -> Vec<Value> {
        let mut values = Vec::new();
        for (index, word) in self.0.iter().enumerate() {
            let text = spelling(word);
            let mut joined = options.split(' ').filter_map(|option| {
                let rest = text.strip_prefix(option)?;
                if option.len() == 2 { Some(rest) } else { rest.strip_prefix('=') }
                    .filter(|it| !it.is_empty())
            });
            if ends_with_option(&text, options) {
                values.extend(self.0.get(index + 1).cloned());
            } else if let Some(rest) = joined.next() {
                values.push(Value::text(rest));
            }
        }
        values
    }

    /// The words that are no options, nor values of those that are named.
    pub fn plain(&self, with_values: &str) -> Vec<Value> {
        let is_plain = |(index, word): &(usize, &Value)| {
            let is_a_value = *index > 0 && ends_with_option(&spelling(&self.0[index - 1]), with_values);
            !is_a_value && (!spelling(word).starts_with('-') || &*spelling(word) == "-")
        };
        self.0.iter().enumerate().filter(is_plain).map(|(_, word)| word.clone()).collect()
    }
}

fn letters(word: &str) -> &str {
    word.strip_prefix('-').filter(|it| it.chars().all(|it| it.is_ascii_alphabetic())).unwrap_or_default()
}

pub fn is_option(word: &str, options: &str) -> bool {
    is_listed(word, options) || letters(word).chars().any(|it| is_listed(&format!("-{it}"), options))
}

fn ends_with_option(word: &str, options: &str) -> bool {
    is_listed(word, options)
        || letters(word).chars().last().is_some_and(|it| is_listed(&format!("-{it}"), options))
}

/// The words with `value` in place of `{}`, or else after them.
pub fn filled(words: &[Value], value: &Value) -> Vec<Value> {
    let fill = |word: &Value| match spelling(word).split_once("{}") {
        Some((before, after)) => Value::concat([Value::text(before), value.clone(), Value::text(after)]),
        None => word.clone(),
    };
    let has_a_slot = words.iter().any(|it| spelling(it).contains("{}"));
    words.iter().map(fill).chain((!has_a_slot).then(|| value.clone())).collect()
}
