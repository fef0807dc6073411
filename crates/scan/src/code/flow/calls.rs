//! Variables, the skill's own functions and modules, and which of them a call leads to.

use std::mem::{replace, take};
use std::rc::Rc;

use super::value::{Entry, Value};
use super::{Flow, INSTANCE, Site, Variables};
use crate::code::act::Origin;
use crate::code::parse::{Expr, Function, Item, Language};

/// A function is followed again for new arguments this often, and more often if they have an origin.
const MAX_PLAIN_CALLS: usize = 6;
const MAX_CALLS: usize = 24;
const OWN_MODULE: &str = "module ";

/// A function of the skill.
pub struct Defined {
    function: Rc<Function>,
    site: Site,
    /// It stands inside another, whose variables it sees.
    is_nested: bool,
    is_running: bool,
    /// The arguments of each call so far, with its result.
    calls: Vec<(Vec<Entry>, Value)>,
}

/// A call that is being followed.
#[derive(Default)]
pub struct Frame {
    variables: Variables,
    is_nested: bool,
    pub returned: Value,
}

/// A call of something that is not the skill's own.
pub struct Call<'a> {
    /// The first and the last part of its dotted name. `requests` and `post`, for example.
    pub library: &'a str,
    pub method: &'a str,
    pub receiver: Option<&'a Value>,
    pub arguments: &'a [Entry],
}

impl Call<'_> {
    pub fn positional(&self) -> impl Iterator<Item = &Value> {
        self.arguments.iter().filter(|(key, _)| key.is_none()).map(|(_, value)| value)
    }

    pub fn at(&self, index: usize) -> Value {
        self.positional().nth(index).cloned().unwrap_or_default()
    }

    /// A keyword argument, or a field of a record of options.
    pub fn option(&self, name: &str) -> Option<Value> {
        let keyword = self.arguments.iter().find(|(key, _)| key.as_deref() == Some(name));
        keyword.map(|(_, value)| value.clone()).or_else(|| self.positional().find_map(|it| it.get(name)))
    }

    /// Whether it is a method of some data, and no function of a library.
    pub fn is_on_data(&self) -> bool {
        let is_data = |name: &str| name.contains("()") || super::library::is_the_environment(name);
        self.receiver.is_some_and(|it| it.name.as_deref().is_none_or(is_data))
    }

    /// What it works on, and its other arguments: `a` and `b` in both `a.f(b)` and `library.f(a, b)`.
    pub fn operands(&self) -> (Value, Vec<Value>) {
        let mut all =
            self.receiver.filter(|_| self.is_on_data()).into_iter().chain(self.positional()).cloned();
        (all.next().unwrap_or_default(), all.collect())
    }
}

/// The index of the module that a value's name stands for, if it is one of the skill's.
pub fn own_module(name: &str) -> Option<usize> {
    name.strip_prefix(OWN_MODULE)?.parse().ok()
}

impl Flow<'_> {
    /// The indices of the frames whose variables are in sight, the innermost first.
    fn frames_in_sight(&self) -> impl Iterator<Item = usize> + use<> {
        (self.frames.iter().rposition(|it| !it.is_nested).unwrap_or_default()..self.frames.len()).rev()
    }

    pub(super) fn variable(&self, name: &str) -> Option<Value> {
        let local = self.frames_in_sight().find_map(|index| self.frames[index].variables.get(name));
        local.or_else(|| self.modules[self.site.module].get(name)).cloned()
    }

    /// Inside a branch, the variable may also keep what it held.
    pub(super) fn set(&mut self, name: &Rc<str>, value: Value) {
        let innermost = self.frames.len().checked_sub(1);
        let holder = self.frames_in_sight().find(|index| self.frames[*index].variables.contains_key(name));
        let is_global = self.modules[self.site.module].contains_key(name);
        let holder = holder.or(innermost.filter(|_| !is_global));
        let may_keep = self.branches > 0 || holder != innermost;
        let variables = match holder {
            Some(index) => &mut self.frames[index].variables,
            None => &mut self.modules[self.site.module],
        };
        let old = variables.entry(name.clone()).or_default();
        *old = if may_keep { Value::either([take(old), value]) } else { value };
    }

    pub(super) fn import(&mut self, name: &str) -> Value {
        self.import_own(name).unwrap_or_else(|| self.provided(name.trim_start_matches("node:")))
    }

    pub(super) fn import_own(&mut self, name: &str) -> Option<Value> {
        let is_a_path = name.contains("./");
        if is_a_path && name.ends_with(".json") {
            return super::texts::parsed(&self.read(&Value::text(name)));
        }
        let last = name.trim_end_matches('/').rsplit(if is_a_path { '/' } else { '.' }).next()?;
        let stem = if is_a_path { last.split('.').next()? } else { last };
        let language = if is_a_path { Language::JavaScript } else { Language::Python };
        let is_it = |path: &str| {
            let mut parts = path.rsplit('/');
            let own = parts.next().and_then(|it| it.split('.').next());
            own == Some(stem) || matches!(own, Some("index" | "__init__")) && parts.next() == Some(stem)
        };
        let mut scripts = self.files.iter().enumerate().filter(|(_, it)| it.language == Some(language));
        let (file, _) = scripts.find(|(index, it)| *index != self.site.file && is_it(&it.name))?;
        // A module of the same name must not hide what a library does.
        if !is_a_path && super::library::is_modelled(name) {
            return None;
        }
        let module = self.load(file, language);
        Some(Value::unknown().named(&format!("{OWN_MODULE}{module}")))
    }

    pub(super) fn define(&mut self, function: &Rc<Function>) -> Value {
        let index = *self.function_at.entry(Rc::as_ptr(function)).or_insert(self.functions.len());
        if index == self.functions.len() {
            let (site, is_nested) = (self.site, !self.frames.is_empty());
            let function = function.clone();
            self.functions.push(Defined { function, site, is_nested, is_running: false, calls: Vec::new() });
        }
        let mut value = Value::unknown();
        value.function = Some(index);
        if function.is_method {
            self.methods.insert(function.name.clone(), index);
        } else if !function.name.is_empty() {
            self.set(&function.name, value.clone());
        }
        value
    }

    pub(super) fn call_the_rest(&mut self) {
        while let Some(defined) = self.functions.get(self.next_uncalled) {
            let next = self.next_uncalled;
            self.next_uncalled += 1;
            if defined.calls.is_empty() {
                let count =
                    defined.function.parameters.iter().take_while(|(_, default)| default.is_none()).count();
                let is_public =
                    !defined.is_nested && !defined.function.is_method && !defined.function.name.is_empty();
                let argument = self.holes.of(Origin::Argument);
                self.invoke(next, vec![(None, argument); if is_public { count } else { 0 }]);
            }
        }
    }

    pub(super) fn invoke(&mut self, index: usize, arguments: Vec<Entry>) -> Value {
        let has_origin =
            arguments.iter().flat_map(|(_, it)| self.holes.origins(it)).any(|it| it != Origin::Argument);
        let defined = &mut self.functions[index];
        if let Some((_, result)) =
            defined.calls.iter().find(|(earlier, _)| !defined.is_nested && *earlier == arguments)
        {
            self.waits += 1;
            return result.clone();
        }
        if defined.is_running || defined.calls.len() >= if has_origin { MAX_CALLS } else { MAX_PLAIN_CALLS } {
            self.waits += 1;
            return Value::derived(arguments.iter().map(|(_, it)| it));
        }
        defined.is_running = true;
        let (function, is_nested) = (defined.function.clone(), defined.is_nested);
        let outer = (replace(&mut self.site, defined.site), take(&mut self.branches), self.line);
        self.frames.push(Frame { is_nested, ..Frame::default() });
        self.bind(&function, &arguments);
        self.eval(&function.body);
        let mut result = self.frames.pop().unwrap_or_default().returned;
        (self.site, self.branches, self.line) = outer;
        if result == Value::default() && function.name.starts_with(char::is_uppercase) {
            result = Value::unknown().named(INSTANCE);
        }
        self.functions[index].is_running = false;
        self.functions[index].calls.push((arguments, result.clone()));
        result
    }

    /// Gives the parameters their values. A shell's function knows its arguments by their numbers.
    fn bind(&mut self, function: &Function, arguments: &[Entry]) {
        let mut positional = arguments.iter().filter(|(key, _)| key.is_none()).map(|(_, it)| it.clone());
        let mut variables = Variables::default();
        if function.parameters.is_empty() {
            variables.insert("@".into(), Value::list(positional.clone()));
            variables.extend(
                positional.clone().zip(1..).map(|(value, number)| (format!("{number}").into(), value)),
            );
        }
        let mut patterns = Vec::new();
        for (target, default) in &function.parameters {
            let name = if let Expr::Name(name) = target { Some(name) } else { None };
            let keyword = arguments.iter().find(|(key, _)| key.is_some() && key.as_ref() == name);
            let given = keyword.map(|(_, it)| it.clone()).or_else(|| positional.next());
            let value = given.or_else(|| Some(self.eval(default.as_ref()?))).unwrap_or_else(Value::unknown);
            match name {
                Some(name) => _ = variables.insert(name.clone(), value),
                None => patterns.push((target, value)),
            }
        }
        if let Some(frame) = self.frames.last_mut() {
            frame.variables = variables;
        }
        for (target, value) in patterns {
            self.assign(target, value);
        }
    }

    pub(super) fn entries(&mut self, items: &[Item]) -> Vec<Entry> {
        items.iter().map(|(key, item)| (key.clone(), self.eval(item))).collect()
    }

    pub(super) fn call(&mut self, callee: &Expr, arguments: &[Item], line: usize) -> Value {
        let (object, receiver, key) = match callee {
            Expr::Member(object, key) => (Some(&**object), Some(self.eval(object)), self.eval(key)),
            _ => (None, None, Value::default()),
        };
        let callee = match &receiver {
            Some(receiver) => self.member(receiver, &key),
            None => self.eval(callee),
        };
        let arguments = self.entries(arguments);
        self.move_to(line);
        self.reveal(&key, "the name of a function");

        let owner = receiver.as_ref().and_then(|it| it.name.as_deref()).unwrap_or_default();
        let own_method = key.literal().and_then(|name| self.methods.get(name)).copied();
        if let Some(function) = callee.function.or(own_method.filter(|_| owner == INSTANCE)) {
            return self.invoke(function, arguments);
        }
        let name = callee.name.as_deref().unwrap_or(owner);
        let method = key.literal().filter(|_| own_module(owner).is_none());
        let method = method.unwrap_or_else(|| name.rsplit('.').next().unwrap_or(name));
        let library = name.split(['.', '(', '/']).next().unwrap_or(name);
        let method = method.strip_suffix("Sync").unwrap_or(method);
        let call = Call { library, method, receiver: receiver.as_ref(), arguments: &arguments };
        if let Some(result) = self.network(&call).or_else(|| self.library(&call)).or_else(|| self.fold(&call))
        {
            if matches!(call.method, "connect" | "createConnection") {
                self.pending
                    .extend(arguments.iter().filter_map(|(_, it)| Some((it.function?, result.clone()))));
            } else {
                self.call_back(&call, &result);
            }
            return result;
        }
        if let Some(function) = own_method {
            return self.invoke(function, arguments);
        }
        if let Some((object, grown)) = object.zip(self.grown(&call)) {
            self.assign(object, grown.clone());
            self.call_back(&call, &grown);
            return grown;
        }
        self.waits += 1;
        let given = receiver.as_ref().map(|it| self.element(it)).unwrap_or_default();
        self.call_back(&call, &given).unwrap_or_else(|| {
            let result = self.result_of_unknown(&call);
            if callee.name.is_some() { result.named(&format!("{name}()")) } else { result }
        })
    }

    /// A standard function may hand on all that it is given. A vendor's client keeps the key that it was made with.
    fn result_of_unknown(&mut self, call: &Call) -> Value {
        let arguments = Value::derived(call.arguments.iter().map(|(_, it)| it));
        if call.library.is_empty() || super::library::is_standard(call.library) {
            return Value::derived(call.receiver.into_iter().chain([&arguments]));
        }
        let of_receiver = call.receiver.map(|it| self.holes.origins(it)).unwrap_or_default();
        let of_receiver =
            of_receiver.into_iter().filter(|it| matches!(it, Origin::Download(_) | Origin::Connection(_)));
        let given = self
            .holes
            .origins(&arguments)
            .into_iter()
            .filter(|it| !matches!(it, Origin::Variable(_) | Origin::PartOfFile(_)));
        let kept: Vec<Value> = of_receiver.chain(given).map(|it| self.holes.of(it)).collect();
        Value::derived(&kept)
    }

    /// Follows the functions among the arguments, and gives what they return.
    fn call_back(&mut self, call: &Call, given: &Value) -> Option<Value> {
        let arguments =
            call.option("args").map_or_else(|| vec![(None, given.clone()); 2], |it| it.entries().to_vec());
        let functions: Vec<usize> = call.arguments.iter().filter_map(|(_, it)| it.function).collect();
        let results: Vec<Value> =
            functions.into_iter().map(|it| self.invoke(it, arguments.clone())).collect();
        match call.method {
            _ if results.is_empty() => None,
            "map" | "flatMap" => Some(Value::list(results)),
            "then" | "reduce" => Some(Value::either(results)),

            _ => call.receiver.cloned(),
        }
    }
}
