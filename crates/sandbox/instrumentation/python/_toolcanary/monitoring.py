"""Coverage through `sys.monitoring`, on Python 3.12 and later. No code is compiled anew."""

import sys

from .own_code import is_own
from .slots import MAP, SLOTS, WATCH, first_slot

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType

# Debuggers, coverage tools, profilers and optimizers have 0, 1, 2 and 5.
_TOOL = 4


def install() -> None:
    """Watches each code object's first start, and from then on only the server's own."""
    if sys.version_info < (3, 12):
        return
    monitoring = sys.monitoring
    events, disable = monitoring.events, monitoring.DISABLE
    # The callbacks use no globals or builtins, which are torn down before the last `__del__`.
    hits, slots, watch, any_fault = MAP, SLOTS, WATCH, Exception
    # Unlike `id`, this raises no audit event.
    identify = object.__hash__
    # By identity, since hashing a code object is slow. `watched` keeps identities from reuse.
    first_slots: dict[int, int] = {}
    watched: list[CodeType] = []

    def on_start(code: "CodeType", _offset: int) -> object:
        try:
            first = first_slots.get(identify(code))
            if first is None:
                if not is_own(code.co_filename):
                    return disable
                first = first_slot(f"{code.co_filename}:{code.co_firstlineno}:{code.co_name}")
                first_slots[identify(code)] = first
                watched.append(code)
                monitoring.set_local_events(_TOOL, code, events.BRANCH)
            hits[first] = 1
            if hits[watch]:
                hits.follow()
        except any_fault:
            pass
        return None

    def on_branch(code: "CodeType", source: int, target: int) -> None:
        hits[(first_slots[identify(code)] + source * 31 + target // 2) % slots] = 1

    monitoring.use_tool_id(_TOOL, "toolcanary")
    monitoring.register_callback(_TOOL, events.PY_START, on_start)
    monitoring.register_callback(_TOOL, events.BRANCH, on_branch)
    monitoring.set_events(_TOOL, events.PY_START)
