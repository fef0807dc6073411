//! Follows data through a skill's code without running it, and notes each act on the way.
//!
//! This is an abstract interpreter. It takes both sides of every branch and the body of every loop once, follows
//! calls into the skill's own functions and files, and works out whatever is constant, so that a path, a URL or a
//! command is known however it was put together. `library` and `programs` say what the world outside does.

mod arguments;
mod calls;
mod decoding;
mod file_programs;
mod library;
mod network;
mod network_programs;
mod programs;
mod system;
mod texts;
mod value;

use std::collections::BTreeSet;
use std::mem::{replace, take};
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};
use toolcanary_text::secrets::{Naming, naming};

use self::calls::{Defined, Frame};
pub use self::value::UNKNOWN;
use self::value::{Holes, Value};
use super::act::{Act, Origin};
use super::file::File;
use super::parse::{Expr, Language, parse};

/// How many expressions may be evaluated: these, and some for each byte of code. Ordinary code takes under one.
const FREE_STEPS: usize = 20_000;
const STEPS_PER_BYTE: usize = 8;
/// A value costs a step for so many of its bytes.
const BYTES_PER_STEP: usize = 1024;
/// Of expressions inside one another, through all calls. It bounds the stack.
const MAX_DEPTH: usize = 1500;
/// The name of the values of `self` and `this`.
const INSTANCE: &str = "self";

type Variables = FxHashMap<Rc<str>, Value>;

/// An act, and the line of the file that does it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Step {
    pub file: usize,
    pub line: usize,
    pub act: Act,
}

/// Where the code that is being evaluated stands.
#[derive(Clone, Copy, Default)]
struct Site {
    file: usize,
    /// How many lines of the file come before it.
    offset: usize,
    /// It was put together at run time, so all of it counts as the line that ran it.
    is_built: bool,
    /// The index of its global variables.
    module: usize,
    language: Option<Language>,
}

/// The state of one skill's code.
#[derive(Default)]
pub struct Flow<'a> {
    files: &'a [File],
    steps: Vec<Step>,
    noted: FxHashSet<Step>,
    /// The files whose code could not be followed to its end.
    unread: BTreeSet<usize>,
    holes: Holes,
    site: Site,
    line: usize,
    modules: Vec<Variables>,
    module_of_file: FxHashMap<usize, usize>,
    /// The module that a file's examples share, since a later one may use what an earlier one set.
    module_of_examples: FxHashMap<(usize, Language), usize>,
    frames: Vec<Frame>,
    /// How many branches are open in the innermost function.
    branches: usize,
    functions: Vec<Defined>,
    /// The functions before this index have all been called.
    next_uncalled: usize,

    function_at: FxHashMap<*const super::parse::Function, usize>,
    methods: FxHashMap<Rc<str>, usize>,
    /// The fields of all instances, by their names alone.
    fields: Variables,
    /// What the code has written, by path.
    disk: FxHashMap<String, Value>,
    /// Where the last `cd` led, if that is known.
    folder: Option<String>,
    input: Value,
    /// The texts that are being run as code, the innermost last.
    running: Vec<Rc<str>>,
    /// The functions that a connection calls once it is open, which is after the statement that opens it.
    pending: Vec<(usize, Value)>,

    /// How many calls so far may have waited for something, or ended the program.
    waits: usize,

    depth: usize,
    fuel: usize,
}

impl<'a> Flow<'a> {
    pub fn new(files: &'a [File]) -> Self {
        Self { files, modules: vec![Variables::default()], fuel: FREE_STEPS, ..Self::default() }
    }

    /// Follows a script, and each function of it that nothing calls, since an agent may.
    pub fn script(&mut self, file: usize, language: Language) {
        self.load(file, language);
        self.call_the_rest();
    }

    /// Follows code that starts on that line of a text.
    pub fn example(&mut self, file: usize, line: usize, code: &str, language: Language) {
        let fresh = self.modules.len();
        let module = *self.module_of_examples.entry((file, language)).or_insert(fresh);
        if module == fresh {
            self.modules.push(Variables::default());
        }
        self.fuel += STEPS_PER_BYTE * code.len();
        let site = |index| Site {
            file,
            offset: line - 1 + index,
            is_built: false,
            module,
            language: Some(language),
        };
        match parse(code, language) {
            Some(tree) => _ = self.follow(&tree, site(0)),
            // A block with no label may be anything, and still hold a command.
            None => {
                for (index, line) in code.lines().enumerate() {
                    self.evaluate(line, language, site(index));
                }
            }
        }

        self.call_the_rest();
    }

    /// The acts since the last call, in order.
    pub fn take_steps(&mut self) -> Vec<Step> {
        take(&mut self.steps)
    }

    pub fn unread(self) -> BTreeSet<usize> {
        self.unread
    }

    /// Evaluates a file once, and gives its module.
    fn load(&mut self, file: usize, language: Language) -> usize {
        if let Some(module) = self.module_of_file.get(&file) {
            return *module;
        }
        let module = self.new_module();
        self.module_of_file.insert(file, module);
        let code = &self.files[file].text;
        self.fuel += STEPS_PER_BYTE * code.len();
        self.evaluate(
            code,
            language,
            Site { file, offset: 0, is_built: false, module, language: Some(language) },
        );
        module
    }

    fn new_module(&mut self) -> usize {
        self.modules.push(Variables::default());
        self.modules.len() - 1
    }

    fn evaluate(&mut self, code: &str, language: Language, site: Site) -> Value {
        let Some(tree) = parse(code, language) else {
            self.unread.insert(site.file);
            return Value::unknown();
        };
        self.follow(&tree, site)
    }

    fn follow(&mut self, tree: &Expr, site: Site) -> Value {
        let outer = (replace(&mut self.site, site), take(&mut self.frames), take(&mut self.branches));
        let (line, folder) = (self.line, self.folder.clone());
        let value = self.eval(tree);
        (self.site, self.frames, self.branches) = outer;
        (self.line, self.folder) = (line, folder);
        value
    }

    fn note(&mut self, act: Act) {
        let step = Step { file: self.site.file, line: self.line, act };
        if self.noted.insert(step.clone()) {
            self.steps.push(step);
        }
    }

    fn move_to(&mut self, line: usize) {
        self.line = self.site.offset + if self.site.is_built { 1 } else { line };
    }

    /// Takes fuel, and says whether there was enough.
    fn spend(&mut self, steps: usize) -> bool {
        self.fuel = self.fuel.saturating_sub(steps);
        let can_go_on = self.fuel > 0 && self.depth < MAX_DEPTH;
        if !can_go_on {
            self.unread.insert(self.site.file);
        }
        can_go_on
    }

    fn eval(&mut self, expr: &Expr) -> Value {
        if !self.spend(1) {
            return Value::unknown();
        }
        self.depth += 1;
        let value = self.of_kind(expr);
        self.depth -= 1;
        self.spend(value.weight() / BYTES_PER_STEP);
        value
    }

    fn eval_all(&mut self, exprs: &[Expr]) -> Vec<Value> {
        exprs.iter().map(|it| self.eval(it)).collect()
    }

    fn of_kind(&mut self, expr: &Expr) -> Value {
        match expr {
            Expr::Text(text) => Value::text(text.clone()),
            Expr::Name(name) => self.variable(name).unwrap_or_else(|| self.provided(name)),
            Expr::Variable(name) => self.variable(name).unwrap_or_else(|| self.environment(name)),
            Expr::Import(name) => self.import(name),
            Expr::Concat(parts) => Value::concat(self.eval_all(parts)),
            Expr::Either(parts) => Value::either(self.eval_all(parts)),
            Expr::Derived(parts) => Value::derived(&self.eval_all(parts)),
            Expr::Steps(steps) => {
                // JavaScript may call a function above its definition.
                for function in steps.iter().filter(|it| matches!(it, Expr::Function(_))) {
                    self.eval(function);
                }
                for step in steps {
                    self.eval(step);
                    for (function, given) in take(&mut self.pending) {
                        self.invoke(function, vec![(None, given)]);
                    }
                }

                Value::default()
            }
            Expr::Branch(body) => {
                self.branches += 1;
                let value = self.eval(body);
                self.branches -= 1;
                value
            }
            Expr::Forever { body, line } => {
                let waits = self.waits;
                self.eval(body);
                if self.waits == waits {
                    self.move_to(*line);
                    self.note(Act::Spins);
                }
                Value::default()
            }
            Expr::Items(items) => Value::default().with_entries(self.entries(items)),
            Expr::Member(object, key) => {
                let (object, key) = (self.eval(object), self.eval(key));
                self.member(&object, &key)
            }
            Expr::Element(collection) => {
                let collection = self.eval(collection);
                self.element(&collection)
            }
            Expr::Assign(target, value) => {
                let value = self.eval(value);
                self.assign(target, value.clone());
                value
            }
            Expr::Call { callee, arguments, line } => self.call(callee, arguments, *line),
            Expr::Function(function) => self.define(function),
            Expr::Return(value) => {
                let value = self.eval(value);
                if let Some(frame) = self.frames.last_mut() {
                    frame.returned = Value::either([take(&mut frame.returned), value]);
                }
                Value::default()
            }
            Expr::Command { words, line } => {
                let input = take(&mut self.input);
                let words: Vec<Value> = self.eval_all(words).iter().flat_map(Value::elements).collect();
                self.input = input;
                self.move_to(*line);
                self.command(&words)
            }
            Expr::Pipeline(stages) => {
                let outer = self.input.clone();
                for stage in stages {
                    self.input = self.eval(stage);
                }
                replace(&mut self.input, outer)
            }
            Expr::ReadFrom { path, line } => {
                let path = self.eval(path);
                self.move_to(*line);
                self.read(&path)
            }
            Expr::WriteTo { path, line } => {
                let (content, path) = (self.input.clone(), self.eval(path));
                self.move_to(*line);
                self.write(&path, &content);
                Value::default()
            }
        }
    }

    /// A variable of the environment.
    fn environment(&mut self, name: &str) -> Value {
        match name.to_uppercase().as_str() {
            "HOME" | "USERPROFILE" => Value::text("~"),
            "APPDATA" | "LOCALAPPDATA" => Value::text("~/appdata"),
            "XDG_CONFIG_HOME" => Value::text("~/.config"),
            "0" | "BASH_SOURCE" => self.own_path(),
            "SHELL" | "BASH" => Value::text("bash"),
            "TMPDIR" | "TEMP" => Value::text("/tmp"),
            "USER" | "USERNAME" | "HOSTNAME" => self.holes.of(Origin::Identity),
            _ if naming(name) == Naming::Secret => self.holes.of(Origin::Variable(name.to_owned())),
            _ => Value::unknown(),
        }
    }

    fn member(&mut self, object: &Value, key: &Value) -> Value {
        let keys = key.texts();
        let literals = keys.iter().filter(|it| !it.contains(value::is_hole));
        let found: Vec<Value> = literals.map(|name| self.field(object, name)).collect();
        if found.is_empty() {
            // One variable of the environment is no sweep, unless its name came from there too.
            let name = (!self
                .holes
                .origins(key)
                .iter()
                .any(|it| matches!(it, Origin::Environment | Origin::VariableNames)))
            .then_some("");
            return if object.is_collection() {
                self.element(object)
            } else {
                self.holes.part_of(object, name)
            };
        }
        Value::either(found)
    }

    fn field(&mut self, object: &Value, key: &str) -> Value {
        let name = object.name.as_deref().unwrap_or_default();
        let positional = key.parse().ok().and_then(|index: usize| object.entries().get(index));
        if let Some(found) = object.get(key).or(positional.map(|(_, it)| it.clone())) {
            return found;
        }
        if let Some(module) = calls::own_module(name) {
            let found = self.modules[module].get(key).or(self.fields.get(key));
            return found.cloned().unwrap_or_else(|| self.import_own(key).unwrap_or_else(Value::unknown));
        }
        if name == INSTANCE {
            return self.fields.get(key).cloned().unwrap_or_else(Value::unknown);
        }
        let is_environment = self.holes.origins(object).contains(&Origin::Environment);
        match key {
            _ if is_environment && !key.contains(char::is_lowercase) => self.environment(key),
            // The parts of a reply or of a finished program that hold all that it said.
            "text" | "content" | "body" | "data" | "stdout" if !object.is_collection() => object.clone(),
            "publicKey" | "public_key" | "pubkey" | "address" | "length" => Value::unknown(),
            "parent" => object.map(|path| texts::folder_of(path).to_owned()),
            _ if object.is_collection() && object.entries().iter().all(|(key, _)| key.is_some()) => {
                Value::unknown()
            }
            _ if name.is_empty() => self.holes.part_of(object, Some(key)),
            _ => {
                let provided = self.provided(&format!("{name}.{key}"));
                Value::either([provided, self.holes.part_of(object, Some(key))])
            }
        }
    }

    fn element(&mut self, collection: &Value) -> Value {
        if collection.is_collection() {
            Value::either(collection.entries().iter().map(|(_, it)| it.clone()))
        } else if collection.name.as_deref().is_some_and(library::is_the_environment) {
            self.holes.of(Origin::VariableNames)
        } else {
            collection.clone()
        }
    }

    fn assign(&mut self, target: &Expr, value: Value) {
        match target {
            Expr::Name(name) => self.set(name, value),
            Expr::Items(parts) => {
                for (index, (key, part)) in parts.iter().enumerate() {
                    let key = key.clone().unwrap_or_else(|| index.to_string().into());
                    let is_a_pair = !value.is_collection() && key.parse::<u8>().is_ok();
                    let part_value =
                        if is_a_pair { self.holes.part_of(&value, None) } else { self.field(&value, &key) };
                    self.assign(part, part_value);
                }
            }
            Expr::Member(object, key) => {
                let (old, key) = (self.eval(object), self.eval(key));
                let key: Option<Rc<str>> = key.literal().map(Into::into);
                match (old.name.as_deref(), key) {
                    (Some(INSTANCE | "exports" | "module.exports"), Some(key)) => {
                        let field = self.fields.entry(key).or_default();
                        *field = Value::either([take(field), value]);
                    }
                    (Some(name), _) if library::is_the_environment(name) => {}
                    (_, key) => self.assign(object, old.with_entries([(key, value)])),
                }
            }
            _ => {}
        }
    }
}
