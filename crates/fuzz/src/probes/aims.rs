//! Which probes serve which check.

use crate::input::Family;

const AIMS: &[(&str, &[Family])] = &[
    ("path-escape", &[Family::Path]),
    ("shell-injection", &[Family::Shell]),
    ("argument-injection", &[Family::Option]),
    ("ssrf", &[Family::Url]),
    ("sql-injection", &[Family::SqlClosing, Family::SqlTruth]),
    ("code-injection", &[Family::Code]),
    ("template-injection", &[Family::Template]),
    ("path-expansion", &[Family::Home]),
    ("symlink-escape", &[Family::Link]),
    ("check-use-race", &[Family::Race]),
    ("prototype-pollution", &[Family::Prototype]),
    ("unsafe-deserialization", &[Family::Loader]),
    ("xxe", &[Family::Entity]),
    ("archive-escape", &[Family::Archive]),
    ("amplification", &[Family::Bomb]),
    ("log-injection", &[Family::LogLine]),
    ("reflected-output", &[Family::Markup]),
    ("formula-injection", &[Family::Formula]),
    ("format-string", &[Family::Format]),
    ("environment-control", &[Family::Variable]),
    ("dangerous-upload", &[Family::Upload]),
    ("blocklist-bypass", &[Family::Spelling]),
];
/// The first checks above need nothing but a marked text, so a chain can spell out a probe for them.
const WRITABLE: usize = 7;

pub(crate) fn families_of(check: &str) -> &'static [Family] {
    AIMS.iter().find(|(id, _)| *id == check).map_or(&[], |(_, families)| families)
}

pub(crate) fn writable_checks() -> impl Iterator<Item = &'static str> {
    AIMS[..WRITABLE].iter().map(|(id, _)| *id)
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_aim_is_a_check() {
        assert!(super::AIMS.iter().all(|(id, _)| crate::all_checks().any(|check| check.id == *id)));
    }
}
