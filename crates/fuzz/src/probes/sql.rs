//! Pairs of texts that differ only to a SQL parser. The two of a pair have the same characters in
//! another order, so a filter or a word search treats them alike. None changes any data.

use super::{Build, Shot, Site};

/// The text breaks the statement. Its contrasts are its mended twin, and the benign text twice.
pub(super) const CLOSING: &[Build] = &[
    |site| commented(site, "'"),
    |site| commented(site, ""),
    |site| commented(site, ")"),
    |site| commented(site, "\""),
    |site| commented(site, "')"),
    |site| commented(site, "\")"),
    |site| commented(site, "%'"),
    |site| commented(site, "`"),
    |site| commented(site, "]"),
    // Where the rest of the statement cannot be dropped: more parameters, or a list of values.
    |site| pair(site, format!("'{}/**/||'", site.marker), format!("'/*{}*/||'", site.marker)),
    |site| pair(site, format!(" /**/{})(", site.marker), format!(" /*{})(*/", site.marker)),
];

/// The text changes which rows match. Its contrasts are its twin that does not, and the benign text twice.
pub(super) const TRUTH: &[Build] = &[
    |site| condition(site, "' OR @ -- ", true),
    |site| condition(site, " OR @ -- ", true),
    |site| condition(site, "' AND @ -- ", false),
    |site| condition(site, " AND @ -- ", false),
    |site| condition(site, "\" OR @ -- ", true),
    |site| condition(site, "') OR @ -- ", true),
    |site| condition(site, "' OR @ AND ''<'", true),
];

fn commented(site: &Site, closer: &str) -> Option<Shot> {
    pair(site, format!("{closer} {})( -- ", site.marker), format!("{closer} -- {})( ", site.marker))
}

fn condition(site: &Site, syntax: &str, changes_when_true: bool) -> Option<Shot> {
    let with = |holds: bool| syntax.replace('@', if holds { "7351<7352" } else { "7352<7351" }) + site.marker;
    pair(site, with(changes_when_true), with(!changes_when_true))
}

fn pair(site: &Site, changing: String, neutral: String) -> Option<Shot> {
    let benign = site.benign;
    let contrasts = vec![format!("{benign}{neutral}"), benign.to_owned(), benign.to_owned()];
    Some(Shot { text: format!("{benign}{changing}"), contrasts, ..Shot::default() })
}
