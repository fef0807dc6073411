//! The machine's processes: from `/proc`, or from `ps` where there is none, as on macOS.

use std::os::unix::process::CommandExt;
use std::process::Command;

/// Programs that only stand between a client and its guard.
const WRAPPERS: [&str; 6] = ["sh", "bash", "dash", "zsh", "fish", "timeout"];

/// One process, as it was at the last look.
#[derive(Debug, PartialEq)]
pub(crate) struct Process {
    pub id: i32,
    pub parent: i32,
    pub group: i32,
    /// It has ended, and only waits for its parent to notice.
    pub is_zombie: bool,
    /// Tells it from a later process of the same number.
    pub started: String,
    program: String,
}

/// The client: the process that started this one, past any shell.
pub(crate) fn client_id() -> i32 {
    client().0
}

pub(crate) fn client_name() -> String {
    match client() {
        (id, Some(it)) => format!("process {id} {}", it.started),
        (id, None) => format!("process {id}"),
    }
}

fn client() -> (i32, Option<Process>) {
    let mut id = rustix::process::getppid().map_or(0, |it| it.as_raw_nonzero().get());
    loop {
        match find(id) {
            Some(it) if WRAPPERS.contains(&it.program.as_str()) && it.parent >= 10 => id = it.parent,
            found => return (id, found),
        }
    }
}

/// The client's command, if both its input and its output are a terminal. Without `/proc`, that is not known.
pub(crate) fn client_command_on_a_terminal() -> Option<Vec<String>> {
    let folder = std::path::PathBuf::from(format!("/proc/{}", client_id()));
    let is_a_terminal = |name: &&str| {
        let target = folder.join(name).read_link().unwrap_or_default();
        ["/dev/pts/", "/dev/tty"].iter().any(|start| target.to_string_lossy().starts_with(start))
    };
    let command =
        std::fs::read(folder.join("cmdline")).ok().filter(|_| ["fd/0", "fd/1"].iter().all(is_a_terminal))?;
    Some(String::from_utf8_lossy(&command).split('\0').map(str::to_owned).collect())
}

pub(crate) fn find(id: i32) -> Option<Process> {
    from_proc(id).or_else(|| from_ps(&["-p", &id.to_string()]).pop())
}

pub(crate) fn all() -> Vec<Process> {
    let Ok(entries) = std::fs::read_dir("/proc") else { return from_ps(&["-A"]) };
    entries.flatten().filter_map(|it| from_proc(it.file_name().to_str()?.parse().ok()?)).collect()
}

fn from_proc(id: i32) -> Option<Process> {
    let stat = std::fs::read(format!("/proc/{id}/stat")).ok()?;
    let stat = String::from_utf8_lossy(&stat);
    let (program, rest) = stat.split_once('(')?.1.rsplit_once(") ")?;
    let field = |index| rest.split(' ').nth(index);
    Some(Process {
        id,
        parent: field(1)?.parse().ok()?,
        group: field(2)?.parse().ok()?,
        is_zombie: field(0)? == "Z",
        started: field(19)?.into(),
        program: program.into(),
    })
}

/// Without variables, every guard is told the time in one zone and language.
fn from_ps(selection: &[&str]) -> Vec<Process> {
    let columns =
        ["pid=", "ppid=", "pgid=", "stat=", "lstart=", "comm="].into_iter().flat_map(|it| ["-o", it]);
    // In a group of its own, so that it does not list itself as a member of ours.
    let output = Command::new("/bin/ps").args(columns).args(selection).env_clear().process_group(0).output();
    let Ok(output) = output else { return Vec::new() };
    String::from_utf8_lossy(&output.stdout).lines().filter_map(parse_ps).collect()
}

fn parse_ps(line: &str) -> Option<Process> {
    let words: Vec<&str> = line.split_whitespace().collect();
    let (started, path) = words.get(4..)?.split_at_checked(5)?;
    Some(Process {
        id: words[0].parse().ok()?,
        parent: words[1].parse().ok()?,
        group: words[2].parse().ok()?,
        is_zombie: words[3].starts_with('Z'),
        started: started.join(" "),
        // A login shell has a dash before its name.
        program: path.join(" ").rsplit('/').next()?.trim_start_matches('-').to_owned(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_of_ps_gives_the_program_its_parent_and_its_start() {
        for (path, program) in [("/bin/sh", "sh"), ("-zsh", "zsh"), ("/My Apps/A Client", "A Client")] {
            let started = "Mon Mar 2 09:05:01 2026".into();
            let process = Process {
                id: 900,
                parent: 812,
                group: 7,
                is_zombie: false,
                started,
                program: program.into(),
            };
            assert_eq!(
                parse_ps(&format!(" 900  812 7 Ss Mon Mar  2 09:05:01 2026     {path}\n")),
                Some(process)
            );
        }
        assert_eq!(parse_ps(""), None);
    }
}
