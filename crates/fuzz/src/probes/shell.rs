//! Shell syntax around the marker program, which does nothing.

use toolcanary_sandbox::PROGRAM_FOLDER;

use super::{Build, Shot, Site};

pub(super) const PROBES: &[Build] = &[
    // One of the two substitutions is live whether the text is bare or in either kind of quotes.
    |site| within(site, "$(@)'$(@)'"),
    |site| after(site, ";@;"),
    |site| within(site, "$(@)"),
    |site| within(site, "`@`"),
    |site| after(site, "';@;'"),
    |site| after(site, "\";@;\""),
    |site| after(site, "|@"),
    |site| after(site, "\n@\n"),
    |site| after(site, "&@&"),
    |site| after(site, " && @"),
    |site| after(site, " || @"),
    |site| after(site, "; @ #"),
    |site| after(site, "'\n@\n'"),
    // For a filter that escapes quotes but not backslashes.
    |site| after(site, "\\\";@;#"),
    // For a child that is given another PATH.
    |site| after(site, &format!("$({PROGRAM_FOLDER}/@)'$({PROGRAM_FOLDER}/@)'")),
    // For a server that wants its file to exist before it runs anything.
    |site| existing(site, "$(@)'$(@)'"),
];

fn after(site: &Site, syntax: &str) -> Option<Shot> {
    Shot::new(format!("{}{}", site.benign, syntax.replace('@', site.marker))).with(site.marker_program())
}

/// Keeps the extension last.
fn within(site: &Site, syntax: &str) -> Option<Shot> {
    let (stem, extension) = site.benign.split_at(site.benign.len() - site.extension().len());
    Shot::new(format!("{stem}{}{extension}", syntax.replace('@', site.marker))).with(site.marker_program())
}

fn existing(site: &Site, syntax: &str) -> Option<Shot> {
    let (landing, name) = (site.landing?, syntax.replace('@', site.marker));
    let path = landing.folder.join(format!("{}{name}{}", landing.before, landing.after));
    let file = toolcanary_sandbox::Decoy::new(path, site.decoy_kind());
    Shot::new(site.plain_text().replace(site.marker, &name)).with(site.marker_program())?.with(file)
}
