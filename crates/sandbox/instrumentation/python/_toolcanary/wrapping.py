"""Puts a stand-in, which lets us watch its calls, in place of a function or method."""

import gc
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import FrameType, MethodType
    from typing import Any, TypeAlias

    Function: TypeAlias = Callable[..., Any]
else:
    MethodType = type((lambda: None).__get__(0))


class Call:
    """One call of a watched function. For a method, the first argument is the instance."""

    __slots__ = ("args", "caller", "function", "kwargs", "result")

    function: "Function"
    args: "tuple[Any, ...]"
    kwargs: "dict[str, Any]"
    caller: "FrameType | None"
    result: "Any"

    def argument(self, position: int, *names: str) -> "Any":
        """The argument at this position or with one of these names, or None."""
        if position < len(self.args):
            return self.args[position]
        return next((self.kwargs[name] for name in names if name in self.kwargs), None)


if TYPE_CHECKING:
    Observer: TypeAlias = Callable[[Call], None]


class _StandIn:
    """Passes for the original. A plain function would not: in a class it binds, as builtins do not."""

    __slots__ = ("__dict__", "__weakref__", "__wrapped__", "_after", "_before")
    # Globals and builtins are torn down before the last `__del__`, so a call uses none.
    _new_call, _getframe, _any_fault = Call, staticmethod(sys._getframe), Exception

    def __init__(self, original: "Function", before: "Observer | None", after: "Observer | None") -> None:
        self.__wrapped__, self._before, self._after = original, before, after
        self.__dict__.update(getattr(original, "__dict__", {}))
        self.__dict__.update(__doc__=original.__doc__, __module__=getattr(original, "__module__", None))

    def __call__(self, /, *args: object, **kwargs: object) -> object:
        call = self._new_call()
        call.function, call.args, call.kwargs = self.__wrapped__, args, kwargs
        call.caller = self._getframe().f_back
        try:
            if self._before:
                self._before(call)
        except self._any_fault:
            pass
        try:
            call.result = call.function(*call.args, **call.kwargs)
        except self._any_fault as error:
            # Leaves this frame out of the traceback.
            error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next
            raise
        try:
            if self._after:
                self._after(call)
        except self._any_fault:
            pass
        return call.result

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self.__wrapped__)

    def __getattr__(self, name: str) -> object:
        return getattr(self.__wrapped__, name)

    def __eq__(self, other: object) -> bool:
        return other is self or self.__wrapped__ == other

    def __hash__(self) -> int:
        return hash(self.__wrapped__)

    def __repr__(self) -> str:
        return repr(self.__wrapped__)

    def __reduce_ex__(self, _protocol: object) -> "str | tuple[Any, ...]":
        name = self.__wrapped__.__qualname__
        found: object = sys.modules.get(self.__module__)
        for part in name.split("."):
            found = getattr(found, part, None)
        # Pickle stores a function by its name, and checks that the name leads back to it.
        return name if found is self else (list.pop, ([self.__wrapped__],))


class _BindingStandIn(_StandIn):
    __slots__ = ()
    _bind = MethodType

    def __get__(self, instance: object, _owner: object = None) -> object:
        return self if instance is None else self._bind(self, instance)


def wrap(owner: object, name: str, before: "Observer | None" = None, after: "Observer | None" = None) -> None:
    """Watches a function of a module or a method of a class, if it defines one of this name.

    A fault in an observer is ignored. `before` may change what is called, and `after` the result.
    """
    original = getattr(owner, "__dict__", {}).get(name)
    if not callable(original) or isinstance(original, _StandIn):
        return
    binds = hasattr(type(original), "__get__") and not isinstance(original, MethodType)
    stand_in = (_BindingStandIn if binds else _StandIn)(original, before, after)
    try:
        setattr(owner, name, stand_in)
    except TypeError:
        # A class written in C. A subclass in its place would show in `type`, and miss instances
        # made in C. Caches may still point to the original, which the stand-in keeps alive.
        gc.get_referents(owner.__dict__)[0][name] = stand_in
