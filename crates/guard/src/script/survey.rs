//! One walk over a script, which notes its uses of `tools`, its variables, and what could get around both.

use std::cell::Cell;
use std::collections::{HashMap, HashSet};

use oxc_ast::AstKind;
use oxc_ast::ast::{
    Argument, BindingPattern, CallExpression, Expression, ForOfStatement, ForStatementLeft,
    IdentifierReference, Program, PropertyKey, VariableDeclarationKind,
};
use oxc_ast_visit::Visit;
use oxc_span::{GetSpan, Span};
use oxc_syntax::operator::UnaryOperator;
use oxc_syntax::scope::{ScopeFlags, ScopeId};
use toolcanary_text::is_listed;

/// The object that holds the tools.
const TOOLS: &str = "tools";
/// Each name is looked for in all the scopes around it.
const MAX_SCOPE_DEPTH: usize = 64;
/// Patterns that people write are not as deep.
const MAX_PATTERN_DEPTH: usize = 8;
/// Methods of a list that give a function each of its items, and that item's index.
const ITERATORS: &str = "map forEach flatMap filter find findIndex some every";

/// Whether a variable or a property of this name leads to the global object, to code that is made of text, or to
/// a prototype, which could change any call's arguments.
pub(super) fn leads_out(name: &str) -> bool {
    const NAMES: &str = "globalThis eval Function Reflect Proxy constructor prototype __proto__ getPrototypeOf \
        setPrototypeOf defineProperty defineProperties getOwnPropertyDescriptor getOwnPropertyDescriptors \
        __defineGetter__ __defineSetter__ __lookupGetter__ __lookupSetter__ prepareStackTrace toJSON";
    is_listed(name, NAMES)
}

/// Whether a method of this name is taken to be the built-in one.
fn is_relied_on(name: &str) -> bool {
    is_listed(name, ITERATORS) || is_listed(name, "entries join raw")
}

/// Whether a property of this name could put another method in the place of one of those.
pub(super) fn changes_methods(name: &str) -> bool {
    is_relied_on(name) || name == "fromEntries"
}

/// What the walk has found.
#[derive(Default)]
pub(super) struct Survey<'a> {
    pub sites: Vec<Site<'a>>,
    pub computed_keys: Vec<&'a Expression<'a>>,
    /// The first word that could lead to a tool unseen.
    pub way_out: Option<String>,
    /// It reads stored values or the tools' descriptions.
    pub has_other_sources: bool,
    /// It may have a method that only has a built-in one's name.
    pub fakes_methods: bool,
    /// It may have a collection whose `forEach` gives keys, where a list's gives numbers.
    pub has_keyed_collections: bool,
    /// How much evaluating it has taken so far.
    pub work: Cell<usize>,
    variables: Vec<Variable<'a>>,
    /// The variable that each name refers to, by where the name starts.
    resolved: HashMap<u32, usize>,
}

/// A place that takes a tool from `tools`.
pub(super) struct Site<'a> {
    pub name: Key<'a>,
    /// `None` if the tool is not called there, but kept or passed on.
    pub call: Option<&'a CallExpression<'a>>,
}

/// A property's name.
#[derive(Clone)]
pub(super) enum Key<'a> {
    Written(String),
    Computed(&'a Expression<'a>),
}

/// A variable that a `let`, a `const` or a parameter declares.
pub(super) struct Variable<'a> {
    declared_at: u32,
    pub source: Source<'a>,
    /// The keys that lead from the source's value to its own, where a pattern takes that apart.
    pub path: Vec<String>,
    pub is_assigned: bool,
    /// It is counted up or down.
    pub is_updated: bool,
    /// Where each use starts, and whether it only reads a property.
    pub uses: Vec<(u32, bool)>,
}

/// Where a variable gets its value.
#[derive(Clone, Copy)]
pub(super) enum Source<'a> {
    Unknown,
    Value(&'a Expression<'a>),
    /// Each item of this list, in a loop.
    Item(&'a Expression<'a>),
    /// Each item of this list, as a method gives it to a function.
    Given(&'a Expression<'a>),
    Index,
}

impl<'a> Survey<'a> {
    /// `None` if its scopes are nested too deeply.
    pub fn of(program: &Program<'a>) -> Option<Self> {
        let mut walk = Walk::default();
        walk.visit_program(program);
        (!walk.is_too_deep).then(|| walk.resolve())
    }

    /// `None` for a global, and wherever it is in doubt.
    pub fn variable(&self, name: &IdentifierReference) -> Option<&Variable<'a>> {
        self.variables.get(*self.resolved.get(&name.span.start)?)
    }
}

/// A use of a name.
struct Use<'a> {
    name: &'a str,
    at: u32,
    scope: usize,
    is_assignment: bool,
    is_update: bool,
    reads_property: bool,
}

/// The state of the walk.
#[derive(Default)]
struct Walk<'a> {
    survey: Survey<'a>,
    /// The nodes around the present one, the innermost last.
    ancestors: Vec<AstKind<'a>>,
    /// The scope around each scope. The script's own is its own.
    outer_scopes: Vec<usize>,
    scope: usize,
    depth: usize,
    is_too_deep: bool,
    declared: HashMap<(usize, &'a str), usize>,
    /// Names whose scope is not the one that they are declared in, as with `var`.
    hoisted: HashSet<&'a str>,
    /// The sources of the variables that are about to be declared, by where each name starts.
    sources: HashMap<u32, (Source<'a>, Vec<String>)>,
    uses: Vec<Use<'a>>,
}

impl<'a> Visit<'a> for Walk<'a> {
    fn enter_scope(&mut self, _: ScopeFlags, _: &Cell<Option<ScopeId>>) {
        self.outer_scopes.push(self.scope);
        self.scope = self.outer_scopes.len() - 1;
        self.depth += 1;
        self.is_too_deep |= self.depth > MAX_SCOPE_DEPTH;
    }

    fn leave_scope(&mut self) {
        self.scope = self.outer_scopes[self.scope];
        self.depth -= 1;
    }

    fn enter_node(&mut self, node: AstKind<'a>) {
        match node {
            AstKind::IdentifierReference(name) => self.use_name(name),
            AstKind::BindingIdentifier(name) => self.declare(name.name.as_str(), name.span.start),
            AstKind::StaticMemberExpression(member) => {
                let name = member.property.name.as_str();
                self.survey.fakes_methods |= is_relied_on(name) && !self.is_called(member.span, 1);
                self.meet(name);
            }
            AstKind::ComputedMemberExpression(member) if !is_tools(&member.object) => {
                self.survey.computed_keys.push(&member.expression);
            }
            AstKind::ObjectProperty(it) => self.meet_key(&it.key),
            AstKind::BindingProperty(it) => self.meet_key(&it.key),
            AstKind::AssignmentTargetPropertyProperty(it) => self.meet_key(&it.name),
            AstKind::MethodDefinition(it) => self.meet_key(&it.key),
            AstKind::PropertyDefinition(it) => self.meet_key(&it.key),
            AstKind::AccessorProperty(it) => self.meet_key(&it.key),
            AstKind::ThisExpression(_) => self.find_way_out("this"),
            AstKind::WithStatement(_) => self.find_way_out("with"),
            AstKind::ImportExpression(_) | AstKind::ImportDeclaration(_) => self.find_way_out("import"),
            AstKind::VariableDeclarator(it) => {
                if let Some(value) = &it.init {
                    self.bind(&it.id, Source::Value(value), Vec::new());
                }
            }
            AstKind::ForOfStatement(it) => self.bind_loop(it),
            AstKind::CallExpression(it) => self.bind_callback(it),
            _ => {}
        }
        self.ancestors.push(node);
    }

    fn leave_node(&mut self, _: AstKind<'a>) {
        self.ancestors.pop();
    }
}

fn is_tools(object: &Expression) -> bool {
    matches!(object, Expression::Identifier(name) if name.name == TOOLS)
}

/// The object and the name of the method that is called.
pub(super) fn method_of<'a>(callee: &'a Expression<'a>) -> Option<(&'a Expression<'a>, &'a str)> {
    let Expression::StaticMemberExpression(member) = callee else { return None };
    Some((&member.object, member.property.name.as_str()))
}

impl<'a> Walk<'a> {
    /// The node that lies so many steps further out.
    fn ancestor(&self, steps: usize) -> Option<AstKind<'a>> {
        self.ancestors.get(self.ancestors.len().checked_sub(steps)?).copied()
    }

    /// Whether that ancestor calls what stands at `span`.
    fn is_called(&self, span: Span, steps: usize) -> bool {
        match self.ancestor(steps) {
            Some(AstKind::CallExpression(call)) => call.callee.span() == span,
            Some(AstKind::TaggedTemplateExpression(call)) => call.tag.span() == span,
            _ => false,
        }
    }

    fn find_way_out(&mut self, word: &str) {
        self.survey.way_out.get_or_insert_with(|| word.to_owned());
    }

    /// Takes note of the name of a variable or a property.
    fn meet(&mut self, name: &str) {
        if leads_out(name) {
            self.find_way_out(name);
        }
        self.survey.fakes_methods |= name == "fromEntries";
        self.survey.has_keyed_collections |= is_listed(name, "Map Set");
    }

    fn meet_key(&mut self, key: &'a PropertyKey<'a>) {
        if let Some(name) = key.static_name() {
            self.survey.fakes_methods |= is_relied_on(&name);
            self.meet(&name);
        } else {
            self.survey.computed_keys.extend(key.as_expression());
        }
    }

    /// A variable of the script's own that is called `tools` counts as the real one.
    fn use_name(&mut self, reference: &'a IdentifierReference<'a>) {
        let (name, span) = (reference.name.as_str(), reference.span);
        self.meet(name);
        self.survey.has_other_sources |= name == "load" || name == "ALL_TOOLS";
        let member = match self.ancestor(1) {
            Some(AstKind::StaticMemberExpression(it)) => {
                Some((it.span, Key::Written(it.property.name.to_string())))
            }
            Some(AstKind::ComputedMemberExpression(it)) if it.object.span() == span => {
                Some((it.span, Key::Computed(&it.expression)))
            }
            _ => None,
        };
        if name == TOOLS {
            let Some((span, name)) = member else { return self.find_way_out(TOOLS) };
            let call = match self.ancestor(2) {
                Some(AstKind::CallExpression(call)) if call.callee.span() == span => Some(call),
                _ => None,
            };
            return self.survey.sites.push(Site { name, call });
        }
        let reads_property = member.is_some_and(|(span, _)| {
            // Out of a chain, a method may still be called on its object.
            let is_changed = matches!(self.ancestor(2), Some(AstKind::UpdateExpression(_) | AstKind::ChainExpression(_)))
                || matches!(self.ancestor(2), Some(AstKind::UnaryExpression(it)) if it.operator == UnaryOperator::Delete);
            !is_changed && !self.is_called(span, 2) && !self.is_assigned(span, 2)
        });
        let is_update = matches!(self.ancestor(1), Some(AstKind::UpdateExpression(_)));
        let is_assignment = self.is_assigned(span, 1);
        self.survey.fakes_methods |= is_assignment && name == "String";
        self.uses.push(Use {
            name,
            at: span.start,
            scope: self.scope,
            is_assignment,
            is_update,
            reads_property,
        });
    }

    /// Whether that ancestor may give a value to what stands at `span`.
    fn is_assigned(&self, span: Span, steps: usize) -> bool {
        match self.ancestor(steps) {
            Some(AstKind::AssignmentExpression(it)) => it.left.span() == span,
            Some(AstKind::ForOfStatement(it)) => it.left.span() == span,
            Some(AstKind::ForInStatement(it)) => it.left.span() == span,
            Some(
                AstKind::ArrayAssignmentTarget(_)
                | AstKind::AssignmentTargetRest(_)
                | AstKind::AssignmentTargetWithDefault(_)
                | AstKind::AssignmentTargetPropertyIdentifier(_)
                | AstKind::AssignmentTargetPropertyProperty(_),
            ) => true,
            _ => false,
        }
    }

    fn declare(&mut self, name: &'a str, at: u32) {
        let is_hoisted = self.ancestors.iter().rev().find_map(|node| match node {
            AstKind::VariableDeclaration(it) => Some(it.kind == VariableDeclarationKind::Var),
            AstKind::FormalParameters(_) | AstKind::CatchParameter(_) => Some(false),
            AstKind::Function(_) | AstKind::Class(_) => Some(true),
            _ => None,
        });
        let variables = &mut self.survey.variables;
        if is_hoisted != Some(false) || self.declared.insert((self.scope, name), variables.len()).is_some() {
            self.hoisted.insert(name);
        }
        self.survey.fakes_methods |= name == "String";
        let (source, path) = self.sources.remove(&at).unwrap_or((Source::Unknown, Vec::new()));
        let uses = Vec::new();
        variables.push(Variable {
            declared_at: at,
            source,
            path,
            is_assigned: false,
            is_updated: false,
            uses,
        });
    }

    /// A variable with a default, or for the rest of a pattern, stays unknown.
    fn bind(&mut self, pattern: &BindingPattern<'a>, source: Source<'a>, path: Vec<String>) {
        let parts: Vec<(String, &BindingPattern)> = match pattern {
            BindingPattern::BindingIdentifier(name) => {
                self.sources.insert(name.span.start, (source, path));
                return;
            }
            BindingPattern::ArrayPattern(it) => {
                let elements = it.elements.iter().enumerate();
                elements.filter_map(|(index, part)| Some((index.to_string(), part.as_ref()?))).collect()
            }
            BindingPattern::ObjectPattern(it) => {
                let parts =
                    it.properties.iter().map(|it| Some((it.key.static_name()?.into_owned(), &it.value)));
                parts.collect::<Option<_>>().unwrap_or_default()
            }
            BindingPattern::AssignmentPattern(_) => Vec::new(),
        };
        // Two variables could share one part, and change it through each other.
        let is_distinct = parts.iter().map(|(key, _)| key).collect::<HashSet<_>>().len() == parts.len();
        for (key, part) in parts.into_iter().filter(|_| is_distinct && path.len() < MAX_PATTERN_DEPTH) {
            self.bind(part, source, [&path[..], &[key]].concat());
        }
    }

    fn bind_loop(&mut self, statement: &'a ForOfStatement<'a>) {
        let ForStatementLeft::VariableDeclaration(declaration) = &statement.left else { return };
        let Some(pattern) = declaration.declarations.first().map(|it| &it.id) else { return };
        if let Expression::CallExpression(call) = &statement.right
            && let Some((list, "entries")) = method_of(&call.callee).filter(|_| call.arguments.is_empty())
            && let BindingPattern::ArrayPattern(pair) = pattern
        {
            for (part, source) in pair.elements.iter().zip([Source::Index, Source::Given(list)]) {
                if let Some(part) = part {
                    self.bind(part, source, Vec::new());
                }
            }
        } else {
            self.bind(pattern, Source::Item(&statement.right), Vec::new());
        }
    }

    /// A function with a third parameter or with `arguments` could change the list, and so could whoever gets
    /// the items that a filter returns.
    fn bind_callback(&mut self, call: &'a CallExpression<'a>) {
        if let Some((list, method)) = method_of(&call.callee)
            && is_listed(method, ITERATORS)
            && let Some(Argument::ArrowFunctionExpression(function)) = call.arguments.first()
        {
            let is_plain = function.params.items.len() <= 2
                && function.params.rest.is_none()
                && !matches!(method, "filter" | "find");
            let item = if is_plain { Source::Given(list) } else { Source::Unknown };
            for (parameter, source) in function.params.items.iter().zip([item, Source::Index]) {
                if parameter.initializer.is_none() {
                    self.bind(&parameter.pattern, source, Vec::new());
                }
            }
        }
    }

    /// Gives each use to the variable that it names.
    fn resolve(mut self) -> Survey<'a> {
        for used in self.uses.iter().filter(|it| !self.hoisted.contains(it.name)) {
            let mut scopes = std::iter::successors(Some(used.scope), |scope| {
                (*scope > 0).then(|| self.outer_scopes[*scope])
            });
            // A parameter's default does not see the function's body, so a use before the declaration may mean
            // a variable further out.
            let mut is_certain = true;
            while let Some(&index) = scopes.find_map(|scope| self.declared.get(&(scope, used.name))) {
                let variable = &mut self.survey.variables[index];
                variable.is_assigned |= used.is_assignment;
                variable.is_updated |= used.is_update;
                variable.uses.push((used.at, used.reads_property));
                if variable.declared_at < used.at {
                    self.survey.resolved.extend(is_certain.then_some((used.at, index)));
                    break;
                }
                is_certain = false;
            }
        }
        self.survey
    }
}
