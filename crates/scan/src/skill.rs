//! A folder with a `SKILL.md`.

use std::path::Path;

use serde_json::Value;

use crate::discover::files_under;
use crate::document::{Problem, digest_of, text_of};
use crate::poison::Kind;
use crate::server::{Server, Text};

pub(crate) const FILE_NAME: &str = "SKILL.md";
const MOST_FILES: usize = 500;

/// A skill whose front matter is broken is still read, since a client may be lenient.
pub(crate) fn read(file: &Path) -> (Option<Server>, Vec<Problem>) {
    let text = match text_of(file) {
        Ok(text) => text,
        Err(problem) => return (None, vec![problem]),
    };
    let folder = file.parent().filter(|it| !it.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let name = folder
        .canonicalize()
        .ok()
        .and_then(|real| Some(real.file_name()?.to_string_lossy().into_owned()))
        .unwrap_or_default();
    let mut problems =
        Vec::from_iter(front_matter(&text).err().map(|(line, fault)| Problem::new(file, Some(line), fault)));
    let mut skill = Server { name, file: file.to_owned(), line: 1, ..Server::default() };
    skill.texts.push(Text { file: Some(file.to_owned()), ..Text::new(Kind::Skill, FILE_NAME, text, false) });
    // Those of a skill within this one are that skill's.
    let is_own = |other: &&std::path::PathBuf| {
        other.ancestors().skip(1).take_while(|it| *it != folder).all(|it| !it.join(FILE_NAME).is_file())
    };
    let others = files_under(folder, &mut problems);
    for (count, other) in
        others.iter().filter(|other| !other.ends_with(FILE_NAME) && *other != file).filter(is_own).enumerate()
    {
        if count == MOST_FILES {
            problems.push(Problem::new(
                folder,
                None,
                format!("only {MOST_FILES} of this skill's files were scanned"),
            ));
            break;
        }
        let name = other.strip_prefix(folder).unwrap_or(other).to_string_lossy().replace('\\', "/");
        let is_prose = other.extension().is_some_and(|it| {
            ["md", "mdx", "txt", "markdown", "rst"].iter().any(|prose| it.eq_ignore_ascii_case(prose))
        });
        // A link could lead to a private file, which a finding or a lock file would then quote.
        let read = if is_prose && crate::discover::lies_in(other, folder) {
            let text =
                |text| Text { file: Some(other.clone()), ..Text::new(Kind::Skill, &name, text, false) };
            text_of(other).map(|content| skill.texts.push(text(content)))
        } else {
            digest_of(other).map(|digest| drop(skill.digests.insert(name, digest)))
        };
        problems.extend(read.err());
    }
    (Some(skill), problems)
}

/// An error is a line, and what is wrong there.
fn front_matter(text: &str) -> Result<(), (usize, String)> {
    let blank_lines = text.lines().take_while(|line| line.trim().is_empty()).count();
    let mut lines = text.lines().skip(blank_lines);
    if lines.next().map(str::trim_end) != Some("---") || !lines.clone().any(|line| line.trim_end() == "---") {
        return Err((1, "a skill starts with front matter between two lines of `---`".to_owned()));
    }
    let yaml: Vec<&str> = lines.take_while(|line| line.trim_end() != "---").collect();
    // Clients take a colon in an unquoted description, which YAML does not.
    let lenient = |line: &&str| match line.split_once(": ") {
        Some((key, value))
            if !key.starts_with([' ', '-', '#'])
                && value.contains(": ")
                && !value.starts_with(['"', '\'', '[', '{', '>', '|']) =>
        {
            format!("{key}: {}", Value::from(value))
        }
        _ => (*line).to_owned(),
    };
    let fields: Value = serde_saphyr::from_str(&yaml.iter().map(lenient).collect::<Vec<_>>().join("\n"))
        .map_err(|error| {
            let line = error.location().map_or(1, |place| place.line() as usize);
            (blank_lines + 1 + line, "its front matter is not valid YAML".to_owned())
        })?;
    match fields["description"].is_string() {
        true => Ok(()),
        false => Err((blank_lines + 1, "its front matter has no `description`".to_owned())),
    }
}
