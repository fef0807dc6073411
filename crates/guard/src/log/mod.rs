//! The audit log. Each record is one write, so a kill loses nothing that was decided.

mod collector;
mod history;
mod otlp;
mod recorder;
mod verify;

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde_json::{Value, json};
use toolcanary_protocol::exact;
use toolcanary_text::printable_json;

pub use self::history::HistoryReader;
use self::otlp::Exporter;
pub(crate) use self::recorder::{Answer, Course, Input, Recorder};
pub use self::verify::{Verified, verify_log};
use crate::error::Error;

const FORMAT_VERSION: u64 = 1;
const MAX_FILE_BYTES: u64 = 32 << 20;
const OLDER_FILES: usize = 7;
/// Stands between a record's content and the digest of that content.
const HASH_KEY: &str = ",\"hash\":\"";

/// One process's end of the log file, and of its chain of hashes.
#[derive(Default)]
pub(crate) struct Log {
    path: PathBuf,
    makes_folder: bool,
    /// With its inode.
    file: Option<(File, u64)>,
    process: String,
    count: u64,
    previous: String,
    /// Whether the latest record could not be written.
    has_failed: bool,
    exporter: Option<Exporter>,
}

impl Log {
    pub fn new(
        path: PathBuf,
        makes_folder: bool,
        otlp: Option<&str>,
        warn: Option<fn(&str)>,
    ) -> Result<Self, Error> {
        let exporter = otlp.map(|url| Exporter::start(url, warn)).transpose()?;
        Ok(Self { path, makes_folder, process: crate::ids::nonce(), exporter, ..Self::default() })
    }

    /// `fields` is an object. An error names the remedy.
    pub fn write(&mut self, event: &str, fields: Value) -> Result<(), String> {
        let time = humantime::format_rfc3339_millis(SystemTime::now()).to_string();
        let mut record = json!({
            "format_version": FORMAT_VERSION, "time": time, "process": self.process, "number": self.count,
            "event": event,
        });
        if let (Some(record), Value::Object(fields)) = (record.as_object_mut(), fields) {
            record.extend(fields);
        }
        record["previous"] = self.previous.as_str().into();
        let mut line = printable_line(exact::to_text(&record));
        line.pop();
        let hash = crate::ids::digest(&line);
        line.extend([HASH_KEY, &hash, "\"}\n"]);
        let written = self.append(&line);
        self.has_failed = written.is_err();
        if let Err(error) = written {
            self.file = None;
            return Err(format!(
                "the audit log {} cannot be written ({error}). \
                 Make room or mend its permissions; the guard needs no restart",
                self.path.display()
            ));
        }
        self.count += 1;
        self.previous = hash;
        if let Some(exporter) = &self.exporter {
            exporter.send(&record);
        }
        Ok(())
    }

    pub fn flush(&mut self) {
        if let Some(exporter) = self.exporter.take() {
            exporter.finish();
        }
    }

    /// Other guards write to the same file, and may have rotated it.
    fn append(&mut self, line: &str) -> io::Result<()> {
        let now = self.path.metadata().ok();
        let is_full = now.as_ref().is_some_and(|it| it.is_file() && it.len() > MAX_FILE_BYTES);
        if is_full && let Some((file, inode)) = &self.file {
            file.lock()?;
            if self.path.metadata().is_ok_and(|it| it.ino() == *inode) {
                for age in (0..OLDER_FILES).rev().filter(|age| older(&self.path, *age).exists()) {
                    std::fs::rename(older(&self.path, age), older(&self.path, age + 1))?;
                }
            }
            self.file = None;
        }
        let (mut file, inode) = match self.file.take() {
            Some((file, inode)) if now.is_some_and(|it| it.ino() == inode) => (file, inode),
            _ => self.open()?,
        };
        file.write_all(line.as_bytes())?;
        self.file = Some((file, inode));
        Ok(())
    }

    fn open(&self) -> io::Result<(File, u64)> {
        if self.makes_folder
            && let Some(folder) = self.path.parent()
        {
            crate::private::create_folder(folder)?;
        }
        let mut file = File::options().read(true).append(true).create(true).mode(0o600).open(&self.path)?;
        let about = file.metadata()?;
        if about.is_file() && about.mode() & 0o077 != 0 {
            file.set_permissions(std::os::unix::fs::PermissionsExt::from_mode(0o600))?;
        }
        // A full disk may have cut the last record short.
        let mut last = [b'\n'];
        if about.len() > 0 && file.read_at(&mut last, about.len() - 1).is_ok() && last != *b"\n" {
            file.write_all(b"\n")?;
        }
        Ok((file, about.ino()))
    }
}

/// JSON lets some controls stand as they are, which would act on the terminal of whoever reads the log.
fn printable_line(json: String) -> String {
    let is_plain =
        |character: char| character < '\u{7f}' || character.is_alphanumeric() && character <= '\u{ffff}';
    if json.is_ascii() && !json.contains('\u{7f}') {
        return json;
    }
    let mut line = String::with_capacity(json.len());
    for character in json.chars() {
        if is_plain(character) {
            line.push(character);
        } else {
            line.push_str(printable_json(&character).trim_matches(['"', '\n']));
        }
    }
    line
}

fn older(path: &Path, age: usize) -> PathBuf {
    if age == 0 { path.to_owned() } else { path.with_added_extension(age.to_string()) }
}

/// The files that a log has been rotated into, the oldest first, and then the log itself.
pub fn log_files(path: &Path) -> Vec<PathBuf> {
    (0..=OLDER_FILES).rev().map(|age| older(path, age)).filter(|file| file == path || file.exists()).collect()
}
