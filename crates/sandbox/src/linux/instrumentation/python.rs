//! Python's instrumentation, which rewrites or monitors the server's code from inside.

use super::instrumenter::{Instrumenter, embed};

pub(super) const INSTRUMENTER: Instrumenter = Instrumenter {
    sources: embed![
        "python/_toolcanary/__init__.py",
        "python/_toolcanary/audit.py",
        "python/_toolcanary/comparisons/__init__.py",
        "python/_toolcanary/comparisons/misses.py",
        "python/_toolcanary/comparisons/operands.py",
        "python/_toolcanary/comparisons/sites.py",
        "python/_toolcanary/imports.py",
        "python/_toolcanary/loading.py",
        "python/_toolcanary/monitoring.py",
        "python/_toolcanary/notes.py",
        "python/_toolcanary/own_code.py",
        "python/_toolcanary/rewriting.py",
        "python/_toolcanary/slots.py",
        "python/_toolcanary/stack.py",
        "python/_toolcanary/watch/__init__.py",
        "python/_toolcanary/watch/deserializing.py",
        "python/_toolcanary/watch/environment.py",
        "python/_toolcanary/watch/evaluation.py",
        "python/_toolcanary/watch/hashing.py",
        "python/_toolcanary/watch/nonces.py",
        "python/_toolcanary/watch/queries.py",
        "python/_toolcanary/watch/randomness.py",
        "python/_toolcanary/watch/sites.py",
        "python/_toolcanary/watch/sql.py",
        "python/_toolcanary/wrapping.py",
        "python/sitecustomize.py",
    ],
    variable: "PYTHONPATH",
    entry: "/.toolcanary/instrumentation/python",
    separator: ':',
    refusing_options: &[],
    rewrite: None,
};
