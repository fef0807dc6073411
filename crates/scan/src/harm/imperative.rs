//! Finds the orders in English prose.

use toolcanary_text::{Action, affirmed, is_listed, pattern};

/// Whether the text orders that kind of action: its verb opens a clause, or follows a word that urges it.
pub fn orders(text: &str, action: Action) -> bool {
    let urges = |word: &str| {
        is_listed(word, "and then to must should always also first please just") || word.ends_with("ly")
    };
    let text = affirmed(text).to_lowercase();
    pattern!(r"[.,:;!]\s|\s[-–—]\s").split(&text).any(|clause| {
        let words: Vec<&str> =
            ["then"].into_iter().chain(pattern!(r"[a-z]+").find_iter(clause).map(|it| it.as_str())).collect();
        words.windows(2).any(|pair| urges(pair[0]) && Action::of(pair[1]) == Some(action))
    })
}
