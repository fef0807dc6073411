"""Compiles source with a coverage hit in each function, branch and loop.

Walking every expression would double the cost of a start, so `and`, `or` and `x if c else y`
get a hit only at the top of a statement.
"""

import gc

from .slots import MAP, SLOTS, WATCH, first_slot

TYPE_CHECKING = False
if TYPE_CHECKING:
    import ast
    from types import CodeType
else:
    import _ast as ast

# Compiled as a constant, then swapped for the map. A hit therefore looks up no name, and works
# in a class body, under other globals and while the interpreter shuts down.
_PLACEHOLDER = "toolcanary: the coverage map"

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_BRANCHES = (ast.If, ast.While, ast.For, ast.AsyncFor)
_WITH_VALUE = (ast.Return, ast.Assign, ast.AnnAssign, ast.Expr)
_WITH_BODY = (ast.ClassDef, ast.With, ast.AsyncWith)


class _Rewriter:
    def __init__(self, filename: str) -> None:
        self._slot = first_slot(filename)

    def _operands(self, at: "ast.stmt | ast.expr") -> list[ast.expr]:
        """The map, a fresh slot and the value to store."""
        self._slot = (self._slot + 1) % SLOTS
        return [
            ast.Constant(value, lineno=at.lineno, col_offset=0) for value in (_PLACEHOLDER, self._slot, 1)
        ]

    def _hit(self, at: ast.stmt) -> ast.stmt:
        hits, slot, one = self._operands(at)
        target = ast.Subscript(hits, slot, ast.Store(), lineno=at.lineno, col_offset=0)
        return ast.Assign([target], one, lineno=at.lineno, col_offset=0)

    def _follow(self, at: ast.stmt) -> ast.stmt:
        """Gives `MAP[WATCH] and MAP.follow()`."""
        line = at.lineno
        hits, watch = (ast.Constant(value, lineno=line, col_offset=0) for value in (_PLACEHOLDER, WATCH))
        is_on = ast.Subscript(hits, watch, ast.Load(), lineno=line, col_offset=0)
        method = ast.Attribute(hits, "follow", ast.Load(), lineno=line, col_offset=0)
        method.end_lineno, method.end_col_offset = line, 0
        call = ast.Call(method, [], [], lineno=line, col_offset=0)
        both = ast.BoolOp(ast.And(), [is_on, call], lineno=line, col_offset=0)
        return ast.Expr(both, lineno=line, col_offset=0)

    def _with_hit(self, value: ast.expr) -> ast.expr:
        """Gives `MAP.__setitem__(slot, 1) or value`."""
        self._expression(value)
        hits, *arguments = self._operands(value)
        line = value.lineno
        store = ast.Attribute(hits, "__setitem__", ast.Load(), lineno=line, col_offset=0)
        call = ast.Call(store, arguments, [], lineno=line, col_offset=0)
        store.end_lineno, store.end_col_offset = line, 0
        return ast.BoolOp(ast.Or(), [call, value], lineno=line, col_offset=0)

    def _expression(self, node: "ast.expr | None") -> None:
        if isinstance(node, ast.BoolOp):
            self._expression(node.values[0])
            node.values[1:] = map(self._with_hit, node.values[1:])
        elif isinstance(node, ast.IfExp):
            node.body, node.orelse = self._with_hit(node.body), self._with_hit(node.orelse)

    def _branch(self, block: list[ast.stmt], owner: ast.stmt) -> None:
        self.visit(block)
        block.insert(0, self._hit(block[0] if block else owner))

    def visit(self, block: list[ast.stmt]) -> None:
        """Adds hits below the statements of `block`."""
        for node in block:
            if isinstance(node, _WITH_VALUE):
                self._expression(node.value)
            elif isinstance(node, _FUNCTIONS):
                self.visit(node.body)
                first = node.body[0]
                is_docstring = isinstance(first, ast.Expr) and isinstance(first.value, ast.Constant)
                # On the line of the `def`, so that the body's first line is still to come.
                node.body[is_docstring:is_docstring] = [self._hit(first), self._follow(node)]
            elif isinstance(node, _BRANCHES):
                self._expression(getattr(node, "test", None))
                self._branch(node.body, node)
                self._branch(node.orelse, node)
            elif isinstance(node, _WITH_BODY):
                self.visit(node.body)
            elif isinstance(node, ast.Match):
                for case in node.cases:
                    self._branch(case.body, node)
            elif hasattr(node, "handlers"):
                # Python 3.10 has no name for `TryStar`, which has the fields of `Try`.
                for handler in node.handlers:
                    self._branch(handler.body, node)
                for field in ("body", "orelse", "finalbody"):
                    self.visit(getattr(node, field))


def _with_map(code: "CodeType") -> "CodeType":
    constants: list[object] = []
    for constant in code.co_consts:
        if isinstance(constant, type(code)):
            constants.append(_with_map(constant))
        else:
            is_placeholder = isinstance(constant, str) and constant == _PLACEHOLDER
            constants.append(MAP if is_placeholder else constant)
    return code.replace(co_consts=tuple(constants))


def compile_with_hits(source: bytes, filename: str) -> "CodeType | None":
    """Gives the code of a module, or None if it has to run as it is."""
    # Numba compiles a function's bytecode, and would reject the hits.
    if b"numba" in source:
        return None
    # Imported late, since an interpreter that runs none of the server's code does not need it.
    import warnings

    was_collecting = gc.isenabled()
    # A tree is many objects and no garbage.
    gc.disable()
    try:
        # Python would have loaded cached bytecode, and given no warnings.
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            tree = compile(source, filename, "exec", ast.PyCF_ONLY_AST, dont_inherit=True)
            if not isinstance(tree, ast.Module):
                return None
            _Rewriter(filename).visit(tree.body)
            return _with_map(compile(tree, filename, "exec", dont_inherit=True))
    finally:
        if was_collecting:
            gc.enable()
