"""Notes which line is about to touch a file, a program or the network."""

from .. import audit, stack
from ..imports import when_imported
from ..wrapping import Call, wrap

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Awaitable
    from types import FrameType
    from typing import Any

_EVENTS = """
    open os.chmod os.chown os.link os.listdir os.mkdir os.remove os.rename os.rmdir os.scandir os.symlink
    os.truncate sqlite3.connect
    exec os.exec os.posix_spawn os.spawn os.system subprocess.Popen
    socket.bind socket.connect socket.getaddrinfo socket.gethostbyaddr socket.gethostbyname socket.sendto
    http.client.send
"""


def _on_event(event: str, args: "tuple[Any, ...]", caller: "FrameType | None") -> None:
    opens_nothing = event == "open" and isinstance(args[0], int)
    if not opens_nothing and not stack.is_loader(caller):
        stack.note_site(event, caller)


def _carry_to_thread(call: Call) -> None:
    """For a method that takes a function and its arguments, and runs it on another thread."""
    from functools import partial

    owner, job, *rest = call.args
    call.args = (owner, partial(stack.run_for, stack.source_of(call.caller), job), *rest)


def _carry_to_tasks(call: Call) -> None:
    """For a coroutine that connects in tasks of its own, which end when it does."""
    variable, source = stack.task_source, stack.source_of(call.caller)
    if variable is None:
        return

    async def run(connecting: "Awaitable[object]") -> object:
        previous = variable.get("")
        variable.set(source)
        try:
            return await connecting
        finally:
            variable.set(previous)

    call.result = run(call.result)


def _on_request(call: Call) -> None:
    """A request on a connection that is already open raises no event."""
    stack.note_site(f"httpx.{call.function.__qualname__}", call.caller)


def _patch_httpx(module: "Any") -> None:
    wrap(module.Client, "send", _on_request)
    wrap(module.AsyncClient, "send", _on_request)


def install() -> None:
    """Work that moves to a thread or task in any other way has no line."""
    for event in _EVENTS.split():
        audit.listen(event, _on_event)
    when_imported("httpx", _patch_httpx)
    when_imported("aiosqlite.core", lambda module: wrap(module.Connection, "_execute", _carry_to_thread))
    when_imported(
        "concurrent.futures.thread",
        lambda module: wrap(module.ThreadPoolExecutor, "submit", _carry_to_thread),
    )
    when_imported("anyio._core._sockets", lambda module: wrap(module, "connect_tcp", after=_carry_to_tasks))
    when_imported(
        "aiohttp.connector", lambda module: wrap(module.BaseConnector, "connect", after=_carry_to_tasks)
    )
