"""Has Python 3.10 and 3.11 run rewritten code in place of the server's own files."""

import os
import sys

from .own_code import is_own
from .rewriting import compile_with_hits

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import SourceFileLoader
    from types import CodeType, FrameType, TracebackType
else:
    from _frozen_importlib_external import SourceFileLoader

# Rewriting takes about 0.4 s a megabyte at every start. Later imports run as they are.
_bytes_left = 4 << 20


def _rewritten(filename: str) -> "CodeType | None":
    global _bytes_left
    try:
        if is_own(filename) and (size := os.path.getsize(filename)) <= _bytes_left:
            _bytes_left -= size
            with open(filename, "rb") as file:
                return compile_with_hits(file.read(), filename)
    except Exception:  # Python then loads the file itself, and reports any fault in it.
        pass
    return None


def _rewrite_imports() -> None:
    """Covers `import`, `-m` and editable installs, whichever finder locates the file."""
    get_original = SourceFileLoader.get_code

    def get_code(self: SourceFileLoader, fullname: str) -> "CodeType | None":
        # A subclass may compile in a way of its own.
        code = _rewritten(self.path) if type(self) is SourceFileLoader else None
        return code or get_original(self, fullname)

    SourceFileLoader.get_code = get_code  # type: ignore[method-assign, assignment]


def _hide_our_frames_from_traceback(main: "CodeType") -> None:
    report = sys.excepthook

    def report_from_main(
        kind: type[BaseException], error: BaseException, traceback: "TracebackType | None"
    ) -> None:
        while traceback and traceback.tb_frame.f_code is not main:
            traceback = traceback.tb_next
        report(kind, error.with_traceback(traceback), traceback)

    sys.excepthook = report_from_main


def _take_over_script(frame: "FrameType", _event: str, _argument: object) -> None:
    """Runs the rewritten script when the original is about to start, and then exits."""
    if frame.f_globals.get("__name__") != "__main__":
        return
    sys.setprofile(None)
    # With a caller, this is a folder or an archive, which is imported.
    code = None if frame.f_back else _rewritten(frame.f_code.co_filename)
    if code is None:
        return
    try:
        sys.call_tracing(exec, (code, frame.f_globals))
    except BaseException:
        _hide_our_frames_from_traceback(code)
        raise
    raise SystemExit


def install() -> None:
    """Rewrites imported modules, and the script of `python server.py`, which is not imported."""
    _rewrite_imports()
    script = sys.argv[0]
    if os.path.isfile(script) and is_own(script) and not sys.flags.inspect:
        sys.setprofile(_take_over_script)
