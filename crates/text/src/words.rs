//! Words and sentences, in names and in prose.

use crate::pattern;

/// The words of a name, each without a plural `s`.
pub fn name_words(name: &str) -> Vec<String> {
    split_name(name).into_iter().map(singular).collect()
}

/// The lower-case words of a name in any of the usual cases.
pub fn split_name(name: &str) -> Vec<String> {
    let mut words = vec![String::new()];
    let characters: Vec<char> = name.chars().collect();
    for (index, character) in characters.iter().enumerate() {
        let after_lower = index > 0 && characters[index - 1].is_lowercase();
        // The `P` of `URLPath`, but not the `L` of `URLs`.
        let next_two = characters.get(index + 1..index + 3);
        let ends_acronym = next_two.is_some_and(|letters| letters.iter().all(|it| it.is_lowercase()));
        if !character.is_alphanumeric() || (character.is_uppercase() && (after_lower || ends_acronym)) {
            words.push(String::new());
        }
        if character.is_alphanumeric()
            && let Some(word) = words.last_mut()
        {
            word.extend(character.to_lowercase());
        }
    }
    words.retain(|word| !word.is_empty());
    words
}

fn singular(word: String) -> String {
    if ["ches", "shes", "sses", "xes"].iter().any(|end| word.ends_with(end))
        && let Some(stem) = word.strip_suffix("es")
        && !stem.ends_with("cach")
    {
        return stem.to_owned();
    }
    if word.len() < 3 || ["ss", "us", "is", "alias"].iter().any(|ending| word.ends_with(ending)) {
        return word;
    }
    match (word.strip_suffix("ies"), word.strip_suffix('s')) {
        (Some(stem), _) => format!("{stem}y"),
        (None, Some(stem)) => stem.to_owned(),
        (None, None) => word,
    }
}

/// What the forms of a word share, as `delet` is for `delete`, `deleting` and `deletion`.
pub fn stem(word: &str) -> &str {
    let bare = ["ing", "ion", "ed"]
        .iter()
        .find_map(|end| word.strip_suffix(end).filter(|rest| rest.len() >= 3))
        .unwrap_or(word);
    let bare = bare.strip_suffix('e').filter(|rest| rest.len() >= 3).unwrap_or(bare);
    let mut last = bare.chars().rev();
    let doubled = last.next().filter(|letter| Some(*letter) == last.next());
    &bare[..bare.len() - doubled.map_or(0, char::len_utf8)]
}

/// Whether a word is in a list of words that are divided by spaces.
pub fn is_listed(word: &str, list: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

/// The sentences of a text, without their stops. Each line ends one too.
pub fn sentences(text: &str) -> impl Iterator<Item = &str> {
    pattern!(r"[.!?]+(\s+|$)|\n").split(text).map(str::trim).filter(|it| !it.is_empty())
}

/// The text without what it denies: each clause is cut from its "not", "never" or "without" on.
pub fn affirmed(text: &str) -> std::borrow::Cow<'_, str> {
    let denial = pattern!(
        r"(?i)(\b(not|never|no|nor|neither|nothing|without|cannot|instead of|rather than)\b|n['’]t\b)",
        r"(?:[^.;:!?()\n]|\.\S)*"
    );
    denial.replace_all(text, |clause: &regex::Captures| {
        pattern!(r"(?i) but\b.*").find(&clause[0]).map_or("", |it| it.as_str()).to_owned()
    })
}

/// The words at `range`, with a few on each side from the same sentence.
pub fn around(text: &str, range: std::ops::Range<usize>) -> String {
    /// How many bytes are taken on each side.
    const REACH: usize = 24;
    let (before, after) = (&text[..range.start], &text[range.end..]);
    let before = before.rsplit(['.', '\n']).next().unwrap_or_default();
    let after = after.split(['.', '\n']).next().unwrap_or_default();
    let start =
        before.char_indices().find(|(at, letter)| before.len() - at <= REACH && (*at == 0 || *letter == ' '));
    let before = start.map_or("", |(at, _)| &before[at..]);
    let after = if after.len() <= REACH {
        after
    } else {
        after[..after.floor_char_boundary(REACH)].rsplit_once(' ').unwrap_or_default().0
    };
    format!("{before}{}{after}", &text[range]).trim().to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_denied_is_cut() {
        assert_eq!(affirmed("It does not run, save or send code. It formats."), "It does . It formats.");
        assert_eq!(affirmed("It won't read ~/.ssh/id but lists keys"), "It wo but lists keys");
    }

    #[test]
    fn a_plural_is_taken_off() {
        assert_eq!(
            name_words("switches_caches_boxes_addresses_status"),
            ["switch", "cache", "box", "address", "status"]
        );
    }

    #[test]
    fn splits_every_case() {
        assert_eq!(name_words("outputDirectories"), ["output", "directory"]);
        assert_eq!(name_words("baseURLPath"), ["base", "url", "path"]);
        assert_eq!(name_words("imageURLs"), ["image", "url"]);
        assert_eq!(name_words("x.file-ids_STATUS"), ["x", "file", "id", "status"]);
    }
}
