//! Puts the guard's hooks after a user's own, and takes them out again. Each carries what undoes it, in its
//! `--was` flags.

use std::borrow::Cow;

use serde_json::{Value, json};
use toolcanary_text::Editable;
use toolcanary_text::clients::{Dialect, HookEvent, Hooks};

use super::json_text::{JsonText, Step, key};
use super::{DAMAGED, Wrapping};

/// More than the hook itself waits for its resident guard.
const TIMEOUT_SECONDS: u64 = 60;
/// Codex and Gemini CLI have no setting for what a hook's failure does, so its command ends in one of these.
const BLOCKS: &str = " || exit 2";
const PASSES: &str = " || true";

/// One of the guard's hooks in a client's settings.
#[derive(Clone, Debug)]
pub struct InstalledHook {
    pub event: String,
    /// The index of its group in the event's list, and its own in that group.
    pub(super) position: (usize, usize),
    /// Its command, from the program on.
    pub words: Vec<String>,
    pub(super) handler: Value,
}

impl InstalledHook {
    /// Whether `guard install` found things to be so.
    pub fn was(&self, what: &str) -> bool {
        self.words.iter().any(|word| word.strip_prefix("--was=") == Some(what))
    }
}

/// A client's file of hooks, as it is being edited. An error says what is wrong, and quotes none of it.
pub struct HookFile {
    hooks: &'static Hooks,
    encoding: Editable,
    text: JsonText,
}

impl HookFile {
    pub fn open(hooks: &'static Hooks, content: &[u8]) -> Result<Self, String> {
        let encoding = Editable::open(content).ok_or(DAMAGED)?;
        let file = Self { hooks, text: JsonText(encoding.text.clone()), encoding };
        let root = file.text.root()?;
        let is_a_list = |event: &HookEvent| root["hooks"].get(event.name).is_none_or(Value::is_array);
        let is_sound = (root.is_null() || root.is_object())
            && root.get("hooks").is_none_or(Value::is_object)
            && hooks.events.iter().all(is_a_list);
        if is_sound { Ok(file) } else { Err("its hooks are not lists in a table under `hooks`".to_owned()) }
    }

    pub fn content(&self) -> Vec<u8> {
        self.encoding.encode(&self.text.0)
    }

    /// Whether a setting in it turns all hooks off.
    pub fn is_switched_off(&self) -> bool {
        self.text
            .root()
            .is_ok_and(|root| root["disableAllHooks"] == true || root["hooksConfig"]["enabled"] == false)
    }

    pub fn installed(&self) -> Vec<InstalledHook> {
        let root = self.text.root().unwrap_or_default();
        let mut found = Vec::new();
        for (event, groups) in root["hooks"].as_object().into_iter().flatten() {
            for (outer, group) in groups.as_array().into_iter().flatten().enumerate() {
                let handlers = group["hooks"].as_array().map_or(std::slice::from_ref(group), Vec::as_slice);
                for (inner, handler) in handlers.iter().enumerate() {
                    let words = shlex::split(bare_command(handler)).unwrap_or_default();
                    if words.get(1..4).is_some_and(|verb| verb == ["guard", "hook", self.hooks.id]) {
                        let (event, handler) = (event.clone(), handler.clone());
                        found.push(InstalledHook { event, position: (outer, inner), words, handler });
                    }
                }
            }
        }
        found
    }

    /// Adds the hooks that are missing, and brings the others up to date. `was` is what new ones are to
    /// remember of the files.
    pub fn install(&mut self, wrapping: &Wrapping, was: &[&str]) -> Result<(), String> {
        let installed = self.installed();
        if installed.iter().any(|hook| command_line(&hook.words) != bare_command(&hook.handler)) {
            return Err("its hooks were not written by `guard install`, and are left alone".to_owned());
        }
        let mut was = was.to_vec();
        let root = self.text.root()?;
        if root.is_null() {
            was.push("blank");
            let seed = if self.is_flat() { json!({"version": 1, "hooks": {}}) } else { json!({"hooks": {}}) };
            self.text.seed(&seed);
        } else if root["hooks"].is_null() {
            self.text.append(&[], Some("hooks"), &json!({}))?;
        } else if root["hooks"] == json!({}) {
            was.push("no-events");
        }
        let is_new = root["hooks"].is_null();
        for event in self.hooks.events {
            if let Some(hook) = installed.iter().find(|hook| hook.event == event.name) {
                let handler = self.handler(event, hook.words.clone(), wrapping, hook.handler.clone());
                if handler != hook.handler {
                    self.text.replace(&self.path_of(hook), &handler)?;
                }
                continue;
            }
            let had_empty_list = root["hooks"][event.name] == json!([]);
            let mut words = ["toolcanary", "guard", "hook", self.hooks.id].map(str::to_owned).to_vec();
            let watches = installed.first().is_none_or(|other| other.words.iter().any(|it| it == "--watch"));
            words.extend(watches.then(|| "--watch".to_owned()));
            words.extend(
                was.iter().chain(had_empty_list.then_some(&"no-hooks")).map(|it| format!("--was={it}")),
            );
            let handler = self.handler(event, words, wrapping, json!({"type": "command"}));
            let mut group = if self.is_flat() { handler } else { json!({"hooks": [handler]}) };
            if let Some(matcher) = event.matcher {
                group["matcher"] = matcher.into();
            }
            if root["hooks"][event.name].is_null() {
                self.text.append(&[key("hooks")], Some(event.name), &json!([group]))?;
            } else {
                self.text.append(&[key("hooks"), key(event.name)], None, &group)?;
            }
        }
        if is_new {
            self.text.replace(&[key("hooks")], &self.text.root()?["hooks"])?;
        }
        Ok(())
    }

    /// Takes out each of the guard's hooks, and what was added to hold them.
    pub fn uninstall(&mut self) -> Result<(), String> {
        while let Some(hook) = self.installed().pop() {
            let mut path = self.path_of(&hook);
            self.text.remove(&path)?;
            if path.len() > 3 {
                path.truncate(3);
                self.text.remove_if(&path, |group| group["hooks"] == json!([]))?;
            }
            self.text.remove_if(&path[..2], |list| *list == json!([]) && !hook.was("no-hooks"))?;
            self.text.remove_if(&path[..1], |events| *events == json!({}) && !hook.was("no-events"))?;
            let is_bare = [json!({}), json!({"version": 1})].contains(&self.text.root()?);
            if is_bare && hook.was("blank") {
                self.text.clear()?;
            }
        }
        Ok(())
    }

    fn is_flat(&self) -> bool {
        self.hooks.dialect == Dialect::Cursor
    }

    /// `old` with this command, and with what makes the client stop a call if an enforcing hook fails.
    fn handler(
        &self,
        event: &HookEvent,
        mut words: Vec<String>,
        wrapping: &Wrapping,
        mut old: Value,
    ) -> Value {
        wrapping.adjust(&mut words, 4, str::to_owned);
        words.splice(..wrapping.program.iter().len(), wrapping.program.clone());
        let watches = words.iter().any(|word| word == "--watch");
        let blocks = event.is_gate && !watches;
        let (end, setting, timeout) = match self.hooks.dialect {
            Dialect::ClaudeCode => ("", Some(("onFailure", json!("block"))), TIMEOUT_SECONDS),
            Dialect::Cursor => ("", Some(("failClosed", json!(true))), TIMEOUT_SECONDS),
            Dialect::Codex => (if blocks { BLOCKS } else { "" }, None, TIMEOUT_SECONDS),
            Dialect::Gemini => (if watches { PASSES } else { "" }, None, TIMEOUT_SECONDS * 1000),
        };
        old["command"] = (command_line(&words) + end).into();
        if let Some(fields) = old.as_object_mut() {
            fields.entry("timeout").or_insert(timeout.into());
            // Gemini CLI would show the whole command with each message.
            if self.hooks.dialect == Dialect::Gemini {
                fields.entry("name").or_insert("toolcanary".into());
            }
            match setting {
                Some((name, value)) if blocks => fields.insert(name.to_owned(), value),
                Some((name, _)) => fields.shift_remove(name),
                None => None,
            };
        }
        old
    }

    fn path_of(&self, hook: &InstalledHook) -> Vec<Step> {
        let (outer, inner) = hook.position;
        let mut path = vec![key("hooks"), key(&hook.event), Step::Index(outer)];
        if self.text.root().is_ok_and(|root| root["hooks"][&hook.event][outer]["hooks"].is_array()) {
            path.extend([key("hooks"), Step::Index(inner)]);
        }
        path
    }
}

fn bare_command(handler: &Value) -> &str {
    let command = handler["command"].as_str().unwrap_or_default();
    [BLOCKS, PASSES].iter().find_map(|end| command.strip_suffix(end)).unwrap_or(command)
}

/// A flag with an ordinary value needs no quotes, although shlex would give it some.
fn command_line(words: &[String]) -> String {
    fn quoted(word: &str) -> Cow<'_, str> {
        let is_plain = word.starts_with("--")
            && word.chars().all(|it| it.is_ascii_alphanumeric() || "-=/._".contains(it));
        if is_plain { word.into() } else { shlex::try_quote(word).unwrap_or_default() }
    }
    words.iter().map(|word| quoted(word)).collect::<Vec<_>>().join(" ")
}
