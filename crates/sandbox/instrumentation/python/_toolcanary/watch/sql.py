"""Notes a statement that reaches a driver with a marker in its text."""

from .. import notes, stack
from ..imports import when_imported
from ..wrapping import Call, wrap

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_EXECUTE = "execute executemany"
_ASYNCPG = f"{_EXECUTE} fetch fetchmany fetchrow fetchval prepare cursor copy_from_query"
_DUCKDB = f"{_EXECUTE} sql query from_query"
# Module: its classes, and their methods that take a statement first.
_DRIVERS = {
    "_sqlite3": ("Connection Cursor", f"{_EXECUTE} executescript"),
    "asyncpg.connection": ("Connection", _ASYNCPG),
    "mysql.connector.cursor": ("MySQLCursor MySQLCursorPrepared", _EXECUTE),
    "mysql.connector.cursor_cext": ("CMySQLCursor CMySQLCursorPrepared", _EXECUTE),
    "psycopg": ("Cursor AsyncCursor ServerCursor AsyncServerCursor", f"{_EXECUTE} stream copy"),
    "psycopg2._psycopg": ("cursor", f"{_EXECUTE} copy_expert"),
    "pymysql.cursors": ("Cursor", _EXECUTE),
}
_ESCAPERS = {
    "psycopg2._psycopg": ("cursor", "mogrify"),
    "psycopg.client_cursor": ("ClientCursorMixin", "mogrify"),
    "pymysql.connections": ("Connection", "escape escape_string literal"),
    "pymysql.cursors": ("Cursor", "mogrify"),
}
# These escape the parameters into the statement, and then execute that.
_BATCHERS = frozenset(["_do_execute_many", "execute_batch", "execute_values", "executemany"])
_BATCHING_PACKAGES = frozenset(["mysql", "psycopg2", "pymysql"])
_MOST_ESCAPED = 64
_IN_CALLERS_FRAME = compile("_toolcanary_call()", "<duckdb>", "eval")

# What the driver lately escaped at the request of own code.
_escaped: list[str] = []


def _text_of(statement: "Any") -> str:
    """Leaves out what psycopg escapes: literals, identifiers, and bytes, which `mogrify` gives."""
    if isinstance(statement, str):
        return statement
    kind = type(statement).__name__
    if kind == "Composed":
        return "".join(map(_text_of, statement))
    return str(getattr(statement, "_obj", None) or statement.string) if kind == "SQL" else "_"


def _on_statement(call: Call, position: int = 1) -> None:
    statement = call.argument(position, "query", "operation", "sql", "statement")
    text, caller = _text_of(statement), call.caller
    if notes.MARK not in text and not notes.IS_LOCATING:
        return
    # A connection of sqlite3 passes the statement on to a cursor.
    if stack.module_of(caller) == Call.__module__:
        return
    stack.note_site(call.function.__qualname__, caller)
    if caller and stack.package_of(caller) in _BATCHING_PACKAGES and caller.f_code.co_name in _BATCHERS:
        return
    unescaped = text
    for part in _escaped:
        unescaped = unescaped.replace(part, "")
    if notes.MARK in unescaped:
        notes.send("sql", text, stack.source_of(caller))


def _on_duckdb(call: Call, position: int) -> None:
    """DuckDB looks for tables among its caller's variables, so it gets a frame that has them."""
    from functools import partial

    if caller := call.caller:
        function = call.function

        def from_callers_frame(*args: object, **kwargs: object) -> object:
            variables = {**caller.f_locals, "_toolcanary_call": partial(function, *args, **kwargs)}
            return eval(_IN_CALLERS_FRAME, caller.f_globals, variables)

        from_callers_frame.__qualname__ = f"duckdb.{function.__name__}"
        call.function = from_callers_frame
    _on_statement(call, position)


def _on_escaped(call: Call) -> None:
    text = notes.marked_text(call.result)
    if text and stack.is_own_frame(call.caller):
        _escaped[:] = [text, *_escaped[:_MOST_ESCAPED]]


def _methods(module: "Any", table: dict[str, tuple[str, str]]) -> list[tuple[object, str]]:
    classes, names = table.get(module.__name__, ("", ""))
    return [(getattr(module, owner, None), name) for owner in classes.split() for name in names.split()]


def _patch(module: "Any") -> None:
    for owner, name in _methods(module, _DRIVERS):
        wrap(owner, name, _on_statement)
    for owner, name in _methods(module, _ESCAPERS):
        wrap(owner, name, after=_on_escaped)


def _patch_batchers(module: "Any") -> None:
    wrap(module, "execute_batch", _on_statement)
    wrap(module, "execute_values", _on_statement)


def _patch_duckdb(module: "Any") -> None:
    for name in _DUCKDB.split():
        wrap(module, name, lambda call: _on_duckdb(call, 0))
        wrap(module.DuckDBPyConnection, name, lambda call: _on_duckdb(call, 1))


def install() -> None:
    """Libraries such as SQLAlchemy and aiosqlite are seen through the drivers that they use."""
    for name in _DRIVERS | _ESCAPERS:
        when_imported(name, _patch)
    when_imported("duckdb", _patch_duckdb)
    when_imported("psycopg2.extras", _patch_batchers)
