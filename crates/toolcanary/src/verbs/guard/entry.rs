//! Reads the guard's command line back from an entry of a client's config, and tells whether it can run.

use std::fs::File;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use clap::Parser;
use rustix::fs::{Access, access};
use toolcanary_scan::Server;

use crate::cli::guard::{GuardArguments, GuardSettings, GuardTask};
use crate::cli::{Cli, Verb};

/// Enough for an ELF header, and for all that Linux reads of a `#!` line.
const HEAD_BYTES: u64 = 256;
const ELF_MAGIC: &[u8] = b"\x7fELF";
/// Where an ELF header names the processor, and where a 64-bit one says that the last table of the file
/// starts.
const ELF_MACHINE: std::ops::Range<usize> = 18..20;
const ELF_SECTIONS: std::ops::Range<usize> = 40..48;

pub fn command(server: &Server) -> &[String] {
    server.connection.as_ref().map_or(&[], |connection| &connection.command)
}

/// The flags, as the guard itself will read them. An error quotes no value, which may be a secret.
pub fn arguments(server: &Server) -> Result<Box<GuardArguments>, String> {
    match Cli::try_parse_from(command(server)).map(|cli| cli.verb) {
        Ok(Verb::Guard(guard)) if guard.url.is_some() || !guard.command.is_empty() => Ok(guard),
        Ok(_) => Err("it names no server to guard".to_owned()),
        Err(error) => Err(format!("its `args` are wrong ({})", error.kind())),
    }
}

/// The same for a hook's command.
pub fn hook_settings(command: &[String]) -> Result<GuardSettings, String> {
    match Cli::try_parse_from(command).map(|cli| cli.verb) {
        Ok(Verb::Guard(guard)) => match guard.task {
            Some(GuardTask::Hook(hook)) => Ok(hook.settings),
            _ => Err("it is no hook".to_owned()),
        },
        _ => Err("its command is wrong".to_owned()),
    }
}

/// An error says why the entry's program cannot run in `folder`. It is never run to find out, since the
/// config may be a stranger's.
pub fn check_program(command: &[String], folder: &Path) -> Result<(), String> {
    let name = command.first().map_or("", String::as_str);
    let Some(program) = find(name, folder) else { return Err(format!("{name} has gone")) };
    if is_runnable(&program) { Ok(()) } else { Err(format!("{name} cannot be run")) }
}

pub fn find(name: &str, folder: &Path) -> Option<PathBuf> {
    if name.contains('/') {
        let program = folder.join(name);
        return program.exists().then_some(program);
    }
    std::env::split_paths(&std::env::var_os("PATH")?).map(|it| it.join(name)).find(|it| is_executable(it))
}

fn is_executable(file: &Path) -> bool {
    file.is_file() && access(file, Access::EXEC_OK).is_ok()
}

/// Whether it is a script whose interpreter is there, or a whole binary of the same kind as this one.
fn is_runnable(program: &Path) -> bool {
    if !is_executable(program) {
        return false;
    }
    let own = std::env::current_exe().ok().and_then(|own| head_of(&own));
    // A binary may be executable and not readable.
    let (Some(head), Some(own)) = (head_of(program), own) else { return true };
    if let Some(line) = head.strip_prefix(b"#!") {
        let interpreter = line.split(|byte| b" \t\n".contains(byte)).find(|word| !word.is_empty());
        return interpreter.is_some_and(|path| is_executable(std::ffi::OsStr::from_bytes(path).as_ref()));
    }
    if !own.starts_with(ELF_MAGIC) {
        return !head.is_empty();
    }
    let sections = head.get(ELF_SECTIONS).and_then(|bytes| bytes.try_into().ok()).map(u64::from_ne_bytes);
    head.starts_with(ELF_MAGIC)
        && head.get(ELF_MACHINE) == own.get(ELF_MACHINE)
        && program.metadata().is_ok_and(|about| sections.is_some_and(|start| start < about.len()))
}

fn head_of(file: &Path) -> Option<Vec<u8>> {
    let mut head = Vec::new();
    File::open(file).ok()?.take(HEAD_BYTES).read_to_end(&mut head).ok()?;
    Some(head)
}
