//! BERT's uncased tokenizer.

use std::collections::HashMap;

use toolcanary_text::pattern;
use unicode_normalization::UnicodeNormalization;

/// As in the model's own tokenizer, a text is cut here, and a longer word is unknown.
const MAX_TOKENS: usize = 256;
const MAX_WORD: usize = 100;

/// The model's vocabulary.
pub(super) struct WordPieces {
    ids: HashMap<String, usize>,
    /// The ids of the start, the end, and an unknown word.
    special: [usize; 3],
}

impl WordPieces {
    pub fn new(vocabulary: &str) -> Option<Self> {
        let ids: HashMap<String, usize> = vocabulary.lines().map(str::to_owned).zip(0..).collect();
        let special = [*ids.get("[CLS]")?, *ids.get("[SEP]")?, *ids.get("[UNK]")?];
        Some(Self { ids, special })
    }

    pub fn ids(&self, text: &str) -> Vec<usize> {
        let [start, end, unknown] = self.special;
        let decomposed: String = text.to_lowercase().nfd().collect();
        let plain = pattern!(r"[\p{Mn}\p{Cf}]").replace_all(&decomposed, "");
        let words = pattern!(r"[\p{P}[:punct:]\p{Han}]|[^\p{P}[:punct:]\p{Han}\s]+").find_iter(&plain);
        let pieces = words.flat_map(|word| self.pieces(word.as_str()).unwrap_or_else(|| vec![unknown]));
        [start].into_iter().chain(pieces.take(MAX_TOKENS - 2)).chain([end]).collect()
    }

    /// The longest known piece first.
    fn pieces(&self, word: &str) -> Option<Vec<usize>> {
        if word.len() > MAX_WORD {
            return None;
        }
        let mut rest = word;
        let mut ids = Vec::new();
        while !rest.is_empty() {
            let prefix = if ids.is_empty() { "" } else { "##" };
            let known = |end| Some((end, *self.ids.get(&format!("{prefix}{}", rest.get(..end)?))?));
            let (end, id) = (1..=rest.len()).rev().find_map(known)?;
            ids.push(id);
            rest = &rest[end..];
        }
        Some(ids)
    }
}
