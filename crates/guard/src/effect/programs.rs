//! What well-known programs do with their arguments.

use toolcanary_text::{Action, is_listed, pattern};

/// Programs that only start the rest of their command line.
const WRAPPERS: &str =
    "env time timeout nohup nice exec command builtin xargs stdbuf setsid watch npx uvx busybox";
const SHELLS: &str = "sh bash zsh dash ksh fish eval source . iex";
const INTERPRETERS: &str = "python python3 node deno bun perl ruby php osascript pwsh";
const READERS: &str = "ls cat head tail less more grep egrep rg ag wc sort uniq cut tr diff cmp stat file du df pwd \
    echo printf which type whoami id uname date test [ true false sleep cd export set tree jq yq awk base64 xxd od \
    realpath basename dirname printenv ps";
const WRITERS: &str = "cp mv ln install tee touch mkdir chmod chown chgrp patch unzip tar zip gzip gunzip";
const REMOVERS: &str = "rm rmdir unlink shred truncate dd mkfs";
/// Programs that change the system, or act as another user.
const ADMINISTRATORS: &str = "sudo doas su crontab at systemctl launchctl service shutdown reboot halt passwd \
    useradd usermod mount iptables kill pkill killall";
const FETCHERS: &str = "curl wget http https xh iwr irm";
/// Programs whose plain arguments name the machine or the mailbox that they talk to.
const CONNECTORS: &str = "nc ncat netcat socat telnet ssh scp sftp rsync ftp mail mailx sendmail mutt ping dig \
    nslookup host";
const PACKAGE_MANAGERS: &str =
    "npm pnpm yarn pip pip3 uv poetry cargo go gem bundle composer mvn gradle conda make";

/// What a program does, as far as its command line tells.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Kind {
    Wrapper,
    Shell,
    Interpreter,
    Reads,
    /// It changes the paths that it is given.
    Writes,
    Removes,
    Administers,
    /// It gets the URLs that it is given.
    Fetches,
    /// It gets what other people have written on a host that it knows by itself.
    Consults,
    Connects,
    /// It sends to its URLs, or to a host that it knows by itself.
    Sends,
    /// It works on the project that it is run in.
    Builds,
    Unknown,
}

/// `arguments` are the words after the program's name.
pub(super) fn kind_of(program: &str, arguments: &[String]) -> Kind {
    let has =
        |options: &str| arguments.iter().any(|it| is_listed(it.split('=').next().unwrap_or(it), options));
    let lists = [
        (WRAPPERS, Kind::Wrapper),
        (SHELLS, Kind::Shell),
        (INTERPRETERS, Kind::Interpreter),
        (READERS, Kind::Reads),
        (WRITERS, Kind::Writes),
        (REMOVERS, Kind::Removes),
        (ADMINISTRATORS, Kind::Administers),
        (CONNECTORS, Kind::Connects),
    ];
    if let Some((_, kind)) = lists.iter().find(|(list, _)| is_listed(program, list)) {
        return *kind;
    }
    match program {
        "sed" if arguments.iter().any(|it| it.starts_with("-i") || it.starts_with("--in-place")) => {
            Kind::Writes
        }
        "find" if has("-delete") || has("-exec -execdir") && has(REMOVERS) => Kind::Removes,
        "find" if has("-exec -execdir -ok") => Kind::Wrapper,
        "sed" | "find" => Kind::Reads,
        "git" => of_git(subcommands(arguments).next().unwrap_or_default(), has),
        _ if is_listed(program, FETCHERS) => {
            if arguments.iter().any(|it| uploads(program, it)) {
                Kind::Sends
            } else {
                Kind::Fetches
            }
        }
        _ => of_subcommands(program, arguments),
    }
}

/// The first few plain words, which say what a program with many jobs is to do.
pub(super) fn subcommands(arguments: &[String]) -> impl Iterator<Item = &str> {
    let is_a_word =
        |word: &&str| word.starts_with(char::is_lowercase) && !word.contains(['/', '.', '=', ' ']);
    let follows_folder = |at: usize| at > 0 && arguments[at - 1] == "-C";
    let words = arguments.iter().enumerate().filter(move |(at, _)| !follows_folder(*at));
    words.map(|(_, word)| word.as_str()).filter(is_a_word).take(3)
}

fn of_git(subcommand: &str, has: impl Fn(&str) -> bool) -> Kind {
    match subcommand {
        "push" | "send-email" => Kind::Sends,
        "remote" if has("add set-url") => Kind::Sends,
        "clone" | "fetch" | "pull" | "ls-remote" => Kind::Fetches,
        "clean" | "filter-branch" => Kind::Removes,
        "reset" if has("--hard") => Kind::Removes,
        "branch" if has("-D") => Kind::Removes,
        "config" if !has("--get --list -l user.name user.email") => Kind::Administers,
        _ => Kind::Builds,
    }
}

/// Whether a word of a fetcher's command line gives it something to send.
fn uploads(program: &str, word: &str) -> bool {
    let long = ["--data", "--form", "--upload", "--json", "--post", "--body"];
    let letters = word.strip_prefix('-').filter(|it| program == "curl" && !it.starts_with('-'));
    let letters = letters.and_then(|it| it.split(|it: char| !it.is_ascii_alphabetic()).next());
    long.iter().any(|it| word.starts_with(it))
        || letters.is_some_and(|it| it.contains(['d', 'F', 'T']))
        || is_listed(word.trim_start_matches("-X"), "POST PUT PATCH DELETE")
}

/// A forge's program names a thing and then what to do with it, and the thing may be a verb too, as `issue` is.
fn consults_forge(arguments: &[String]) -> bool {
    match subcommands(arguments).collect::<Vec<_>>()[..] {
        ["api", "graphql", ..] => !arguments.iter().any(|it| {
            it.contains("mutation")
                || it.contains(['@', '`'])
                || it.contains("$(")
                || it.starts_with("--input")
        }),
        ["api", ..] if pattern!(r"(^| )(-X ?|--method[ =])GET( |$)").is_match(&arguments.join(" ")) => true,
        ["api", ..] => {
            !arguments.iter().any(|it| pattern!(r"^(-[XfF]|--(method|field|raw-field|input))").is_match(it))
        }
        [_, verb, ..] => {
            Action::of(verb) == Some(Action::Read) || is_listed(verb, "checks watch checkout clone")
        }
        _ => false,
    }
}

fn of_subcommands(program: &str, arguments: &[String]) -> Kind {
    let is_manager = is_listed(program, PACKAGE_MANAGERS);
    let is_a_forge = is_listed(program, "gh glab");
    // What follows a package manager's subcommand is the name of a package or of a script.
    let action = subcommands(arguments).take(if is_manager { 1 } else { 3 }).find_map(Action::of);
    match action {
        _ if is_a_forge && consults_forge(arguments) => Kind::Consults,
        Some(Action::Send) => Kind::Sends,
        _ if subcommands(arguments).take(2).eq(["config", "set"]) => Kind::Administers,
        _ if is_manager => Kind::Builds,
        Some(Action::Remove | Action::Pay | Action::Operate | Action::Unlock) => Kind::Administers,
        Some(Action::Read) if is_a_forge => Kind::Consults,
        Some(Action::Read) => Kind::Reads,
        _ if is_a_forge => Kind::Sends,
        _ => Kind::Unknown,
    }
}
