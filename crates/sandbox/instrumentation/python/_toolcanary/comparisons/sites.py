"""Finds the comparisons in a source file."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    import ast
    from collections.abc import Iterator
    from typing import TypeAlias

    # A kind, the operand that may be an argument, and what it is held against.
    Comparison: TypeAlias = tuple[str, ast.expr, ast.expr]
    # With the variables of the comprehensions around it.
    Site: TypeAlias = tuple[str, ast.expr, ast.expr, dict[str, ast.expr]]
else:
    import _ast as ast

_AFFIXES = {"startswith": "prefix", "endswith": "suffix"}
# `match` is a pattern that must hold from the start of the text.
_SEARCHES = {"match": "match", "fullmatch": "match", "search": "pattern"}

_files: "dict[str, dict[int, list[Site]]]" = {}


def _of_operator(left: ast.expr, operator: ast.cmpop, right: ast.expr) -> "Iterator[Comparison]":
    if isinstance(left, ast.Call) and getattr(left.func, "id", "") == "len" and left.args:
        yield "length", left.args[0], right
    elif isinstance(operator, ast.Eq | ast.NotEq):
        yield "equal", left, right
    elif isinstance(operator, ast.In | ast.NotIn):
        yield "member", left, right


def _of_method(owner: ast.expr, name: str, arguments: list[ast.expr]) -> "Iterator[Comparison]":
    if name in _AFFIXES:
        yield _AFFIXES[name], owner, arguments[0]
    elif name == "get":
        yield "member", arguments[0], owner
    elif name in _SEARCHES:
        # `re.match(pattern, text)`, or `pattern.match(text)`.
        pattern, text = [owner, *arguments[:2]][-2:]
        yield _SEARCHES[name], text, pattern


def _comparisons(node: ast.AST) -> "Iterator[Comparison]":
    if isinstance(node, ast.Compare):
        yield from _of_operator(node.left, node.ops[0], node.comparators[0])
    elif isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.args:
        yield from _of_method(node.func.value, node.func.attr, node.args)
    elif isinstance(node, ast.Subscript) and not isinstance(node.slice, ast.Constant | ast.Slice):
        yield "member", node.slice, node.value
    elif isinstance(node, ast.Match):
        for case in node.cases:
            for pattern in getattr(case.pattern, "patterns", [case.pattern]):
                if isinstance(pattern, ast.MatchValue):
                    yield "equal", node.subject, pattern.value


def _collect(node: object, loops: "dict[str, ast.expr]", sites: "dict[int, list[Site]]") -> None:
    if isinstance(node, list):
        for item in node:
            _collect(item, loops, sites)
    elif isinstance(node, ast.AST):
        for loop in getattr(node, "generators", ()):
            if isinstance(loop.target, ast.Name):
                loops = {**loops, loop.target.id: loop.iter}
        for comparison in _comparisons(node):
            sites.setdefault(getattr(node, "lineno", 0), []).append((*comparison, loops))
        for field in node._fields:
            _collect(getattr(node, field, None), loops, sites)


def sites_in(filename: str) -> "dict[int, list[Site]]":
    """The comparisons of a file, by the line that each starts on."""
    if filename not in _files:
        sites = _files[filename] = {}
        try:
            # Imported late, since most interpreters are never traced.
            import warnings

            with open(filename, "rb") as file, warnings.catch_warnings():
                warnings.simplefilter("ignore")
                _collect(
                    compile(file.read(), filename, "exec", ast.PyCF_ONLY_AST, dont_inherit=True), {}, sites
                )
        except Exception:  # It has changed or gone since it was loaded.
            pass
    return _files[filename]
