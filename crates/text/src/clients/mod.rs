//! The agents' clients that toolcanary knows. Discovery, installing, the hooks and the sandbox's decoys all
//! read the one table of them, [`CLIENTS`].
//!
//! A place is a path that starts with one of these, and may have a `*` in any part:
//!
//! | Start | Where it lies |
//! |---|---|
//! | `~/` | In the home |
//! | `%/` | In the folder where applications keep their settings, such as `~/.config` |
//! | `./` | In the working folder, or in one above it within its git repository |
//! | `../` | In the working folder, or in any above it |
//! | `/` | Where an administrator has put it |

mod table;

use std::path::Path;

pub use self::table::CLIENTS;

/// One client. A list of names is one text, with spaces between them.
#[derive(Debug)]
pub struct Client {
    pub name: &'static str,
    /// The places of the files that name servers.
    pub configs: &'static [&'static str],
    /// The JSON pointers of its tables of servers, where that is not `/mcpServers`.
    pub tables: &'static [&'static str],
    /// The keys of an entry that say how it uses a server, and hold however that server is reached.
    pub keys: &'static str,
    /// The places of folders with skills anywhere in them.
    pub skills: &'static [&'static str],
    /// The places of its plugins' own folders.
    pub plugins: &'static [&'static str],
    /// The variables that stand for a plugin's own folder.
    pub plugin_variables: &'static str,
    /// Each variable that moves a place, with that place.
    pub moved_by: &'static [(&'static str, &'static str)],
    /// The file in the home that holds its user's sign-in, and words for the services that it is for.
    pub login: Option<(&'static str, &'static [&'static str])>,
    pub hooks: Option<Hooks>,
}

/// How a client is made to run `guard hook`.
#[derive(Debug)]
pub struct Hooks {
    pub dialect: Dialect,
    /// The client's name on the command line, in rules and in the log.
    pub id: &'static str,
    /// The program that starts the client.
    pub program: &'static str,
    /// The place of the user's hooks.
    pub file: &'static str,
    /// The place of the settings that say which hooks the user trusts, if others are not run.
    pub trust: Option<&'static str>,
    pub events: &'static [HookEvent],
    /// Its built-in tools.
    pub tools: &'static [(BuiltIn, &'static str)],
}

/// The form of a client's hooks, events and answers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    ClaudeCode,
    Codex,
    Gemini,
    Cursor,
}

/// An event that the guard's hook is set up for.
#[derive(Debug)]
pub struct HookEvent {
    pub name: &'static str,
    /// A pattern for the tools that it is wanted for, if not for all.
    pub matcher: Option<&'static str>,
    /// It comes before a call, which must not be made if an enforcing hook fails.
    pub is_gate: bool,
}

/// What a built-in tool does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BuiltIn {
    Shell,
    /// It reads, lists or searches files.
    Read,
    Write,
    Edit,
    /// It changes the files that a patch names.
    Patch,
    Delete,
    Fetch,
    WebSearch,
    /// It stays within the agent, as a plan or a subagent does.
    Inner,
    /// It puts a question to the user.
    Question,
}

impl Hooks {
    pub fn named(id: &str) -> Option<&'static Self> {
        with_hooks().map(|(_, hooks)| hooks).find(|hooks| hooks.id == id)
    }

    pub fn built_in(&self, tool: &str) -> Option<BuiltIn> {
        self.tools.iter().find(|(_, names)| names.split(' ').any(|it| it == tool)).map(|(kind, _)| *kind)
    }
}

/// The clients whose hooks the guard speaks.
pub fn with_hooks() -> impl Iterator<Item = (&'static Client, &'static Hooks)> {
    CLIENTS.iter().filter_map(|client| Some((client, client.hooks.as_ref()?)))
}

/// Whether some client has this word in such a list of its own. People copy entries from one to another.
pub fn any_lists(list: impl Fn(&Client) -> &'static str, word: &str) -> bool {
    CLIENTS.iter().any(|client| list(client).split_whitespace().any(|it| it == word))
}

/// Whether a name fits one part of a place, in any case.
pub fn fits(part: &str, name: &str) -> bool {
    let Some((start, end)) = part.split_once('*') else { return part.eq_ignore_ascii_case(name) };
    let is = |own: Option<&str>, wanted| own.is_some_and(|it| it.eq_ignore_ascii_case(wanted));
    name.len() >= start.len() + end.len()
        && is(name.get(..start.len()), start)
        && is(name.get(name.len() - end.len()..), end)
}

/// The folder that a place would have to start in, for the path to be at it.
pub fn start_of<'a>(place: &str, path: &'a Path) -> Option<&'a Path> {
    let (_, parts) = place.split_once('/')?;
    parts
        .rsplit('/')
        .try_fold(path, |rest, part| fits(part, rest.file_name()?.to_str()?).then(|| rest.parent()).flatten())
}

/// Whether a file of this name and place tells a client which servers or hooks to run.
pub fn is_config(path: &Path) -> bool {
    let hooks = with_hooks().map(|(_, hooks)| &hooks.file);
    let mut places = CLIENTS.iter().flat_map(|client| client.configs).chain(hooks);
    places.any(|place| start_of(place, path).is_some())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_known_by_the_end_of_a_place() {
        let start = |place, path| start_of(place, Path::new(path)).and_then(Path::to_str);
        assert_eq!(start("./.kiro/settings/mcp.json", "/a/.kiro/settings/mcp.json"), Some("/a"));
        assert_eq!(start("%/Code*/User/mcp.json", "/a/code - insiders/user/mcp.json"), Some("/a"));
        assert_eq!(start("~/.codex/*.config.toml", "/a/.codex/config.toml"), None);
        assert!(is_config(Path::new("a/opencode.jsonc")) && !is_config(Path::new("a/config.json")));
    }
}
