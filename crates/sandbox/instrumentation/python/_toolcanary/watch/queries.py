"""Notes a query in another language than SQL that reaches its driver with a marker in its text."""

from .. import notes, stack
from ..imports import when_imported
from ..wrapping import Call, wrap

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# Module: its class, the methods that take a query, and that argument's position.
_DRIVERS = {
    "cassandra.cluster": ("Session", "execute_async prepare", 1),
    "ldap.ldapobject": ("SimpleLDAPObject", "search_ext", 3),
    "ldap3.core.connection": ("Connection", "search", 2),
    "lxml.etree": ("_Element", "xpath", 1),
    "neo4j._async.driver": ("AsyncDriver", "execute_query", 1),
    "neo4j._async.work.session": ("AsyncSession", "run", 1),
    "neo4j._async.work.transaction": ("AsyncTransactionBase", "run", 1),
    "neo4j._sync.driver": ("Driver", "execute_query", 1),
    "neo4j._sync.work.session": ("Session", "run", 1),
    "neo4j._sync.work.transaction": ("TransactionBase", "run", 1),
    "pymongo.synchronous.collection": ("Collection", "find", 1),
    "rdflib.graph": ("Graph", "query update", 1),
}


def _on_query(call: Call, position: int) -> None:
    query = call.argument(position, "query", "query_", "search_filter", "filterstr", "filter", "path")
    query = query.get("$where") if isinstance(query, dict) else getattr(query, "text", query)
    if text := notes.marked_text(query):
        notes.send("query", text, stack.source_of(call.caller))


def _patch(module: "Any") -> None:
    owner, methods, position = _DRIVERS[module.__name__]
    for name in methods.split():
        wrap(getattr(module, owner), name, lambda call: _on_query(call, position))


def install() -> None:
    """Languages that travel over HTTP need no watching, since the stand-in sees them."""
    for name in _DRIVERS:
        when_imported(name, _patch)
