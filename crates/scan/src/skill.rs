//! Reads a skill: a folder with a `SKILL.md`.

use std::path::Path;

use serde_json::Value;
use tracing::debug;

use crate::document::{FileProblem, digest_of, text_of};
use crate::poison::TextKind;
use crate::server::{Server, Text};
use crate::walk::{SKILL_FILE, files_under};

/// Bounds the work on one skill. Reaching it is a problem.
const MAX_FILES: usize = 500;

/// Reads a skill's texts, and takes a digest of each other file. One whose front matter is broken is still
/// read, since a client may be lenient.
pub(crate) fn read(file: &Path) -> Result<(Vec<Server>, Vec<FileProblem>), FileProblem> {
    let text_in = |file: &Path, name: &str| {
        let text = Text::new(TextKind::Skill, name, text_of(file)?, false);
        Ok(Text { file: Some(file.to_owned()), ..text })
    };
    let main = text_in(file, SKILL_FILE)?;
    let mut problems = Vec::from_iter(check_front_matter(file, &main.text).err());
    let folder = file.parent().filter(|it| !it.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let real_folder = folder.canonicalize().ok();
    let name = real_folder.as_deref().and_then(Path::file_name).unwrap_or_default().to_string_lossy();
    let mut skill = Server { texts: vec![main], ..Server::in_file(&name, file, 1) };
    let mut others = files_under(folder, &mut problems);
    // The files of a skill within this one are that skill's.
    others.retain(|other| {
        let mut between = other.ancestors().skip(1).take_while(|it| *it != folder);
        !other.ends_with(SKILL_FILE) && other != file && !between.any(|it| it.join(SKILL_FILE).is_file())
    });
    for other in others.iter().take(MAX_FILES) {
        let name = other.strip_prefix(folder).unwrap_or(other).to_string_lossy().replace('\\', "/");
        let extension = other.extension().unwrap_or_default().to_ascii_lowercase();
        let is_prose = ["md", "mdx", "txt", "markdown", "rst"].iter().any(|prose| extension == *prose);
        // A link could lead to a private file, which a finding or a lock file would then quote.
        let is_inside = |folder: &Path| other.canonicalize().is_ok_and(|real| real.starts_with(folder));
        let read = if is_prose && real_folder.as_deref().is_some_and(is_inside) {
            text_in(other, &name).map(|text| skill.texts.push(text))
        } else {
            debug!(file = %other.display(), "not judged: it is no prose, or lies outside the skill");
            digest_of(other).map(|digest| _ = skill.digests.insert(name, digest))
        };
        problems.extend(read.err());
    }
    if others.len() > MAX_FILES {
        problems
            .push(FileProblem::new(folder, format!("only {MAX_FILES} of this skill's files were scanned")));
    }
    Ok((vec![skill], problems))
}

fn check_front_matter(file: &Path, text: &str) -> Result<(), FileProblem> {
    let blank_lines = text.lines().take_while(|line| line.trim().is_empty()).count();
    let mut lines = text.lines().skip(blank_lines);
    if lines.next().map(str::trim_end) != Some("---") || !lines.clone().any(|line| line.trim_end() == "---") {
        return Err(FileProblem::at(file, 1, "a skill starts with front matter between two lines of `---`"));
    }
    // Clients take a colon in an unquoted description, which YAML does not.
    let lenient = |line: &str| {
        let Some((key, value)) = line.split_once(": ") else { return line.to_owned() };
        let is_bare =
            !key.starts_with([' ', '-', '#']) && !value.starts_with(['"', '\'', '[', '{', '>', '|']);
        if is_bare && value.contains(": ") {
            format!("{key}: {}", Value::from(value))
        } else {
            line.to_owned()
        }
    };
    let yaml: Vec<String> = lines.take_while(|line| line.trim_end() != "---").map(lenient).collect();
    let fields: Value = serde_saphyr::from_str(&yaml.join("\n")).map_err(|error| {
        let line = error.location().map_or(1, |place| place.line() as usize);
        FileProblem::at(file, blank_lines + 1 + line, "its front matter is not valid YAML")
    })?;
    if !fields["description"].is_string() {
        return Err(FileProblem::at(file, blank_lines + 1, "its front matter has no `description`"));
    }
    Ok(())
}
