//! One line that asks for a Python package. Only forms that are known to build nothing reach uv.

use toolcanary_text::pattern;

const NAMED: &str = r#"(?x-u)^ ([A-Za-z0-9][\w.-]*) \ * (?:\[([\w.,\ -]*)\])? \ *
        (?: (\(?[<>=!~][\w.*+!<>=~,\ ]*\)?) | @\ *([!-:<-~]+) )? \ *
        (?: ;\ *([\w.'"<>=!~()*\ -]+) )? $"#;
const PYTHON: &str = r"^((c?python|pypy)[-@]?)?([<>=!~]* *\d[\d.*]*(t|(a|b|rc)\d+)?,? *)*$";

/// The parts of such a line. It is PEP 508 cut down, with uvx's `NAME@VERSION` added.
pub(crate) struct Requirement<'t> {
    pub name: String,
    pub extras: &'t str,
    pub versions: &'t str,
    /// What follows `@`: a URL, a path or, for `uvx`, a version.
    pub place: Option<&'t str>,
    pub marker: Option<&'t str>,
}

impl<'t> Requirement<'t> {
    pub fn parse(line: &'t str) -> Option<Self> {
        let parts = pattern!(NAMED).captures(line.trim()).filter(|parts| !is_archive(&parts[1]))?;
        let part = |index| parts.get(index).map(|part| part.as_str().trim());
        Some(Self {
            name: normal_name(&parts[1]),
            extras: part(2).unwrap_or_default(),
            versions: part(3).unwrap_or_default(),
            place: part(4),
            marker: part(5),
        })
    }

    /// The line for uv, with `choice` in place of the versions.
    pub fn line(&self, choice: &str) -> String {
        let extras = if self.extras.is_empty() { String::new() } else { format!("[{}]", self.extras) };
        let marker = self.marker.map(|marker| format!(" ; {marker}")).unwrap_or_default();
        format!("{}{extras}{choice}{marker}", self.name)
    }
}

pub(super) fn is_archive(word: &str) -> bool {
    let endings = [".whl", ".zip", ".tar", ".tgz", ".tar.gz", ".tar.bz2", ".tar.xz", ".tar.zst"];
    endings.iter().any(|ending| word.ends_with(ending))
}

pub(super) fn normal_name(name: &str) -> String {
    let parts: Vec<_> = name.split(['-', '_', '.']).filter(|part| !part.is_empty()).collect();
    parts.join("-").to_lowercase()
}

/// The package that a line starts with.
pub(crate) fn name_in(line: &str) -> String {
    let mut words = line.trim().split(|c: char| !c.is_ascii_alphanumeric() && !"-_.".contains(c));
    normal_name(words.next().unwrap_or_default())
}

/// Whether uv takes this for a version, and not for a program to run.
pub(super) fn is_python_version(request: &str) -> bool {
    !request.is_empty() && pattern!(PYTHON).is_match(request)
}
