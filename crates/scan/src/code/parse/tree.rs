//! The one tree that shell, Python and JavaScript are all parsed into. It keeps how data moves, and little else.

use std::rc::Rc;

/// An expression or a statement.
#[derive(Clone, Debug)]
pub enum Expr {
    Text(Rc<str>),
    /// A variable, or else something that the language provides.
    Name(Rc<str>),
    /// A shell's variable, which comes from the environment unless it was set.
    Variable(Rc<str>),
    Import(Rc<str>),
    Concat(Vec<Expr>),
    /// Any one of them.
    Either(Vec<Expr>),
    /// Something that is computed from them in a way that is not followed.
    Derived(Vec<Expr>),
    /// Statements, which give no value.
    Steps(Vec<Expr>),
    /// Code that may run any number of times, or not at all.
    Branch(Box<Expr>),
    /// A loop that nothing in it leaves.
    Forever {
        body: Box<Expr>,
        line: usize,
    },
    /// A list or a record.
    Items(Vec<Item>),
    /// A field, a method or an index.
    Member(Box<Expr>, Box<Expr>),
    /// Any element of a collection.
    Element(Box<Expr>),
    Assign(Box<Expr>, Box<Expr>),
    Call {
        callee: Box<Expr>,
        arguments: Vec<Item>,
        line: usize,
    },
    Function(Rc<Function>),
    Return(Box<Expr>),
    /// A program with its arguments. Its value is its output.
    Command {
        words: Vec<Expr>,
        line: usize,
    },
    /// The output of each is the input of the next.
    Pipeline(Vec<Expr>),
    /// It gives what the file holds.
    ReadFrom {
        path: Box<Expr>,
        line: usize,
    },
    /// It writes its input to the file.
    WriteTo {
        path: Box<Expr>,
        line: usize,
    },
}

/// An element or an argument, with its key if it has one.
pub type Item = (Option<Rc<str>>, Expr);

#[derive(Debug)]
pub struct Function {
    /// Empty for a lambda. A constructor has the name of its class.
    pub name: Rc<str>,
    pub is_method: bool,
    /// Each is a target of an assignment, with its default.
    pub parameters: Vec<(Expr, Option<Expr>)>,
    pub body: Expr,
}

impl Expr {
    pub fn unknown() -> Self {
        Self::Derived(Vec::new())
    }

    pub fn text(text: &str) -> Self {
        Self::Text(text.into())
    }

    pub fn member(self, name: &str) -> Self {
        Self::Member(self.into(), Self::text(name).into())
    }

    pub fn assign(self, value: Self) -> Self {
        Self::Assign(self.into(), value.into())
    }

    pub fn branch(self) -> Self {
        Self::Branch(self.into())
    }

    pub fn element(self) -> Self {
        Self::Element(self.into())
    }

    pub fn call(self, arguments: impl IntoIterator<Item = Self>, line: usize) -> Self {
        Self::Call {
            callee: self.into(),
            arguments: arguments.into_iter().map(|it| (None, it)).collect(),
            line,
        }
    }

    pub fn list(elements: impl IntoIterator<Item = Self>) -> Self {
        Self::Items(elements.into_iter().map(|it| (None, it)).collect())
    }
}
