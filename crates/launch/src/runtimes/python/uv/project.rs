//! Reads a `pyproject.toml`, or the metadata in a script, as data. uv never sees either.

use std::path::{Path, PathBuf};

use toml::{Table, Value};

use super::requirement::{Requirement, is_python_version, normal_name};
use crate::error::{Result, RunnerError};
use crate::paths::{matching, name_of, read_regular};

const MANIFEST: &str = "pyproject.toml";
const MAX_FILE_BYTES: u64 = 32 << 20;

/// A Python project, or a script that declares its dependencies.
#[derive(Clone)]
pub(super) struct Project {
    /// Its manifest, or the script.
    pub file: PathBuf,
    pub folder: PathBuf,
    table: Table,
}

pub(super) fn read_text(file: &Path) -> Result<String> {
    let content = read_regular(file, MAX_FILE_BYTES).map_err(|error| RunnerError::bad_file(file, error))?;
    Ok(toolcanary_text::decode_text(&content).trim_start_matches('\u{feff}').to_owned())
}

fn parse(file: &Path, text: &str) -> Result<Table> {
    // The message alone, since the full error quotes the file.
    text.parse().map_err(|error: toml::de::Error| {
        let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
        let line = before.matches('\n').count() + 1;
        RunnerError::bad_file(file, format!("line {line} of its TOML is not valid: {}", error.message()))
    })
}

/// The version in the nearest `.python-version`. A path there is ignored, since uv would run it.
pub(super) fn pinned_python(start: &Path) -> Option<String> {
    let text = start.ancestors().find_map(|above| read_text(&above.join(".python-version")).ok())?;
    text.lines().map(str::trim).find(|line| is_python_version(line)).map(str::to_owned)
}

impl Project {
    fn new(file: &Path, text: &str) -> Result<Self> {
        let folder = file.parent().unwrap_or(file).to_owned();
        Ok(Self { file: file.to_owned(), folder, table: parse(file, text)? })
    }

    pub fn at(folder: &Path) -> Result<Self> {
        let file = folder.join(MANIFEST);
        Self::new(&file, &read_text(&file)?)
    }

    /// The nearest project at or above a folder, or the member of its workspace that has this name.
    pub fn around(start: &Path, member: Option<&str>) -> Result<Option<Self>> {
        let Some(folder) = start.ancestors().find(|above| above.join(MANIFEST).is_file()) else {
            return Ok(None);
        };
        let project = Self::at(folder)?;
        match member {
            Some(name) => project.member(&normal_name(name)).map(Some),
            None if project.get("project").or(project.get("tool.uv.workspace")).is_some() => {
                Ok(Some(project))
            }
            None => Ok(None),
        }
    }

    /// The inline metadata of PEP 723, with its keys where a manifest has them.
    pub fn in_script(script: &Path) -> Result<Option<Self>> {
        let text = read_text(script).unwrap_or_default();
        let after = text.lines().skip_while(|line| line.trim_end() != "# /// script").skip(1);
        let comments: Vec<_> = after.map_while(|line| line.strip_prefix('#')).collect();
        let Some(end) = comments.iter().rposition(|line| line.trim_end() == " ///") else { return Ok(None) };
        let mut project = Self::new(script, &comments[..end].join("\n"))?;
        let keys =
            ["dependencies", "requires-python"].iter().filter_map(|key| project.table.remove_entry(*key));
        let keys = Value::Table(keys.collect());
        project.table.insert("project".to_owned(), keys);
        Ok(Some(project))
    }

    pub fn is_script(&self) -> bool {
        name_of(&self.file) != MANIFEST
    }

    pub fn get(&self, dotted: &str) -> Option<&Value> {
        let mut keys = dotted.split('.');
        let top = self.table.get(keys.next()?)?;
        keys.try_fold(top, |value, key| value.get(key))
    }

    pub fn text(&self, dotted: &str) -> Option<&str> {
        self.get(dotted)?.as_str()
    }

    pub fn strings(&self, dotted: &str) -> Vec<String> {
        strings_in(self.get(dotted))
    }

    pub fn keys(&self, dotted: &str) -> Vec<String> {
        self.get(dotted).and_then(Value::as_table).into_iter().flat_map(Table::keys).cloned().collect()
    }

    /// The entry of a table whose keys are names, however the name is spelt.
    pub fn named(&self, dotted: &str, name: &str) -> Option<&Value> {
        let mut entries = self.get(dotted)?.as_table()?.iter();
        entries.find(|(key, _)| normal_name(key) == normal_name(name)).map(|(_, value)| value)
    }

    pub fn name(&self) -> String {
        normal_name(self.text("project.name").unwrap_or_default())
    }

    pub fn extra(&self, name: &str) -> Vec<String> {
        strings_in(self.named("project.optional-dependencies", name))
    }

    /// Each program's name, with its `module:function`.
    pub fn scripts(&self) -> Vec<(String, String)> {
        let scripts = self.get("project.scripts").and_then(Value::as_table).into_iter().flatten();
        scripts.filter_map(|(name, entry)| Some((name.clone(), entry.as_str()?.to_owned()))).collect()
    }

    /// The root of the workspace that this is a member of, or else itself.
    pub fn workspace(&self) -> Self {
        let mut above = self.folder.ancestors().skip(1).filter_map(|folder| Self::at(folder).ok());
        let root = above.find(|root| !self.is_script() && root.member_folders().contains(&self.folder));
        root.unwrap_or_else(|| self.clone())
    }

    fn member_folders(&self) -> Vec<PathBuf> {
        self.strings("tool.uv.workspace.members")
            .iter()
            .flat_map(|pattern| matching(&self.folder, pattern))
            .collect()
    }

    pub fn members(&self) -> Vec<Self> {
        let root = self.workspace();
        root.member_folders().iter().filter_map(|folder| Self::at(folder).ok()).chain([root]).collect()
    }

    pub fn member(&self, name: &str) -> Result<Self> {
        let found = self.members().into_iter().find(|member| member.name() == name);
        found
            .ok_or_else(|| RunnerError::bad_file(&self.file, format!("its workspace has no member `{name}`")))
    }

    /// The `name==version` lines of its lock file. Where the lock says to download them from is left out.
    pub fn locked_versions(&self) -> Result<Vec<String>> {
        let file = if self.is_script() {
            self.file.with_added_extension("lock")
        } else {
            self.workspace().folder.join("uv.lock")
        };
        if !file.is_file() {
            return Ok(Vec::new());
        }
        let lock = parse(&file, &read_text(&file)?)?;
        let pin = |package: &Value| {
            package.get("source")?.get("registry")?;
            let line = format!("{}=={}", package.get("name")?.as_str()?, package.get("version")?.as_str()?);
            Requirement::parse(&line).map(|it| it.line(it.versions))
        };
        Ok(lock.get("package").and_then(Value::as_array).into_iter().flatten().filter_map(pin).collect())
    }
}

/// The strings in a list, or the one string.
pub(super) fn strings_in(value: Option<&Value>) -> Vec<String> {
    let items = value.map(|value| value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice));
    items.into_iter().flatten().filter_map(Value::as_str).map(str::to_owned).collect()
}
