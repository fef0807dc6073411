//! Which client started this guard.

use std::process::Command;

const WRAPPERS: [&str; 5] = ["sh", "bash", "dash", "zsh", "timeout"];

#[derive(Debug, PartialEq)]
struct Process {
    program: String,
    parent: i32,
    /// Tells it from a later process of the same number.
    started: String,
}

/// The process that started this one, past any shell.
pub(super) fn name() -> String {
    let mut id = rustix::process::getppid().map_or(0, |it| it.as_raw_nonzero().get());
    loop {
        match from_proc(id).or_else(|| from_ps(id)) {
            Some(it) if WRAPPERS.contains(&it.program.as_str()) && it.parent >= 10 => id = it.parent,
            Some(it) => return format!("process {id} {}", it.started),
            None => return format!("process {id}"),
        }
    }
}

fn from_proc(id: i32) -> Option<Process> {
    let stat = std::fs::read_to_string(format!("/proc/{id}/stat")).ok()?;
    let (program, rest) = stat.split_once('(')?.1.rsplit_once(") ")?;
    let field = |index| rest.split(' ').nth(index);
    Some(Process { program: program.into(), parent: field(1)?.parse().ok()?, started: field(19)?.into() })
}

/// macOS has no `/proc`. Without variables, every guard is told the time in one zone and language.
fn from_ps(id: i32) -> Option<Process> {
    let words = ["-o", "ppid=", "-o", "lstart=", "-o", "comm=", "-p", &id.to_string()];
    parse_ps(&String::from_utf8_lossy(&Command::new("/bin/ps").args(words).env_clear().output().ok()?.stdout))
}

fn parse_ps(line: &str) -> Option<Process> {
    let words: Vec<&str> = line.split_whitespace().collect();
    let (started, path) = words.get(1..)?.split_at_checked(5)?;
    // A login shell has a dash before its name.
    let program = path.join(" ").rsplit('/').next()?.trim_start_matches('-').to_owned();
    Some(Process { program, parent: words[0].parse().ok()?, started: started.join(" ") })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_of_ps_gives_the_program_its_parent_and_its_start() {
        for (path, program) in [("/bin/sh", "sh"), ("-zsh", "zsh"), ("/My Apps/A Client", "A Client")] {
            let process =
                Process { program: program.into(), parent: 812, started: "Mon Mar 2 09:05:01 2026".into() };
            assert_eq!(parse_ps(&format!("  812 Mon Mar  2 09:05:01 2026     {path}\n")), Some(process));
        }
        assert_eq!(parse_ps(""), None);
    }
}
