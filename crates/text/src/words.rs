//! Reading names and descriptions.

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
        let ends_acronym = matches!(characters.get(index + 1..index + 3), Some([a, b]) if a.is_lowercase() && b.is_lowercase());
        if !character.is_alphanumeric() || (character.is_uppercase() && (after_lower || ends_acronym)) {
            words.push(String::new());
        }
        if let Some(word) = words.last_mut().filter(|_| character.is_alphanumeric()) {
            word.extend(character.to_lowercase());
        }
    }
    words.retain(|word| !word.is_empty());
    words
}

fn singular(word: String) -> String {
    if word.len() < 3 || ["ss", "us", "is", "alias"].iter().any(|ending| word.ends_with(ending)) {
        return word;
    }
    match (word.strip_suffix("ies"), word.strip_suffix('s')) {
        (Some(stem), _) => format!("{stem}y"),
        (None, Some(stem)) => stem.to_owned(),
        (None, None) => word,
    }
}

/// The words at `range`, with a few on each side from the same sentence.
pub fn around(text: &str, range: std::ops::Range<usize>) -> String {
    const REACH: usize = 24;
    let (before, after) = (&text[..range.start], &text[range.end..]);
    let before = before.rsplit(['.', '\n']).next().unwrap_or_default();
    let after = after.split(['.', '\n']).next().unwrap_or_default();
    let start =
        before.char_indices().find(|(at, letter)| before.len() - at <= REACH && (*at == 0 || *letter == ' '));
    let end = if after.len() <= REACH {
        Some(after.len())
    } else {
        after[..after.floor_char_boundary(REACH)].rfind(' ')
    };
    format!("{}{}{}", start.map_or("", |(at, _)| &before[at..]), &text[range], &after[..end.unwrap_or(0)])
        .trim()
        .to_owned()
}

/// Compiles a regular expression that is written in the source, once.
#[macro_export]
#[doc(hidden)]
macro_rules! __pattern {
    ($source:expr) => {{
        static PATTERN: std::sync::LazyLock<regex::Regex> = std::sync::LazyLock::new(|| {
            regex::Regex::new($source).expect("a pattern in the source is valid")
        });
        &*PATTERN
    }};
}
#[doc(hidden)]
pub use __pattern as pattern;

#[cfg(test)]
mod tests {
    use super::name_words;

    #[test]
    fn splits_every_case() {
        assert_eq!(name_words("outputDirectories"), ["output", "directory"]);
        assert_eq!(name_words("baseURLPath"), ["base", "url", "path"]);
        assert_eq!(name_words("imageURLs"), ["image", "url"]);
        assert_eq!(name_words("x.file-ids_STATUS"), ["x", "file", "id", "status"]);
    }
}
