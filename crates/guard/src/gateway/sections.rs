//! The tools that Codex describes inside the description of `exec`, each under a heading.

use std::ops::Range;

use toolcanary_text::pattern;

use crate::prefix;

/// The part of the description that is about one tool or namespace.
pub(super) struct Section<'a> {
    pub name: &'a str,
    pub is_namespace: bool,
    /// With its heading.
    pub whole: Range<usize>,
    /// All that follows the name.
    pub text: &'a str,
}

/// They follow each other without a gap, up to the end.
pub(super) fn sections(description: &str) -> Vec<Section<'_>> {
    let headings = pattern!(r"(?m-u)^### `([\w$]+)`|^## ([\w-]+)$").captures_iter(description);
    let headings: Vec<_> = headings.collect();
    let mut sections: Vec<Section> = Vec::new();
    let mut end = description.len();
    for heading in headings.iter().rev() {
        // Any other heading belongs to a tool's own text.
        let is_namespace = |name: &regex::Match| {
            sections.last().is_some_and(|next| next.name.starts_with(&prefix::respelled(name.as_str())))
        };
        if let Some(name) = heading.get(1).or(heading.get(2).filter(is_namespace)) {
            let line = heading.get_match();
            sections.push(Section {
                name: name.as_str(),
                is_namespace: heading.get(2).is_some(),
                whole: line.start()..end,
                text: &description[line.end()..end],
            });
            end = line.start();
        }
    }
    sections.reverse();
    sections
}
