//! Regular expressions that are written in the source.

use std::sync::OnceLock;

use regex::Regex;

/// A `&'static Regex` that is compiled on first use. Several literals are joined into one expression.
#[macro_export]
macro_rules! pattern {
    ($source:expr $(,)?) => {{
        static PATTERN: std::sync::OnceLock<regex::Regex> = std::sync::OnceLock::new();
        $crate::compile_once(&PATTERN, $source)
    }};
    ($($part:expr),+ $(,)?) => {
        $crate::pattern!(concat!($($part),+))
    };
}

/// The body of [`pattern!`], which is not inlined so that its hundreds of uses share one copy.
#[doc(hidden)]
#[inline(never)]
pub fn compile_once(cell: &'static OnceLock<Regex>, source: &str) -> &'static Regex {
    cell.get_or_init(|| Regex::new(source).expect("a test compiles every pattern in the source"))
}
