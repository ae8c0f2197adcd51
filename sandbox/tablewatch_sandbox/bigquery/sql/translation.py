"""Queries that read only metadata. Clients repeat them, so each is translated and planned once."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime
from functools import cached_property, lru_cache

from sqlglot import exp

from tablewatch_sandbox.bigquery import billing
from tablewatch_sandbox.bigquery.data.engine import Prepared, Result, constant
from tablewatch_sandbox.bigquery.data.schema import duck_type
from tablewatch_sandbox.bigquery.metadata.rows import relation
from tablewatch_sandbox.bigquery.sql.dialect import (
    Bindings,
    Node,
    adapt,
    name_columns,
    parse,
    raw,
    render,
)
from tablewatch_sandbox.bigquery.sql.session import Parameter

_CHANGES_BETWEEN_RUNS = re.compile(r"\bCURRENT_|@@", re.IGNORECASE)
_ONLY_METADATA = re.compile(
    r"^SELECT @\w+$|^\s*(?i:SELECT|WITH|\().*(INFORMATION_SCHEMA|__TABLES__)", re.DOTALL
)
_MAX_SQL = 200_000
_MAX_VIEWS = 100
_MARK = "\0"  # On both sides of each argument's name, in the SQL that sqlglot renders.


class Translation:
    """A query whose arguments are its parameters and the rows of each of its `views`.

    `views` and `terms` are parts of its syntax tree, which all runs share and none may change.
    """

    def __init__(self, tree: Node, parameters: dict[str, str]) -> None:
        self._tree, self._parameters = tree, parameters
        self.views, self.terms = _tables(tree), list(billing.conditions(tree))

    def run(self, parameters: Mapping[str, Parameter], rows: list[str]) -> Result:
        """Run it. `rows` has a literal of JSON for each view."""
        prepared, used = self._prepared
        arguments = {f"rows{number}": text for number, text in enumerate(rows)}
        arguments |= {name: constant(*each) for name, each in parameters.items()}
        return prepared.run([arguments[name] for name in used])

    @cached_property
    def _prepared(self) -> tuple[Prepared, list[str]]:
        """The query as DuckDB has planned it, and the names of its arguments, in order."""
        tree = self._tree.copy()
        for number, node in enumerate(_tables(tree)):
            view = view_named(path_of(node))[1]
            substitute(node, relation(view, _argument(f"rows{number}", "VARCHAR")))
        sql = render(adapt(tree, Bindings(datetime.min.replace(tzinfo=UTC), self._parameters)))
        pieces = sql.split(_MARK)
        names = pieces[1::2]
        pieces[1::2] = (f"${number}" for number in range(1, len(names) + 1))
        return Prepared("".join(pieces)), names


def _argument(name: str, kind: str) -> str:
    return f"CAST({_MARK}{name}{_MARK} AS {kind})"


def _parameter(name: str, parameter: Parameter) -> str:
    # A string is written out, or DuckDB would compile a regular expression for every row.
    kind = duck_type(parameter.kind)
    return constant(*parameter) if kind == "VARCHAR" else _argument(name, kind)


def path_of(node: exp.Table) -> str:
    """Return a table's name as it was written, without quotes."""
    return ".".join(part.name for part in node.parts)


def is_metadata(path: str) -> bool:
    """Whether this names `__TABLES__` or an INFORMATION_SCHEMA view."""
    return "INFORMATION_SCHEMA." in path or path.endswith(".__TABLES__")


def view_named(path: str) -> tuple[str, str]:
    """Split a metadata view's path into its dataset or region, and its name."""
    qualifier, _, view = path.replace("INFORMATION_SCHEMA.", "").rpartition(".")
    return qualifier, view.removesuffix("_BY_PROJECT")


def substitute(node: exp.Table, sql: str) -> None:
    """Put a DuckDB query in a table's place, under the same alias."""
    alias = exp.TableAlias(this=exp.to_identifier(node.alias_or_name))
    node.set("this", raw(f"({sql})"))
    for key, value in (("db", None), ("catalog", None), ("alias", alias)):
        node.set(key, value)


def translate(sql: str, parameters: Mapping[str, Parameter]) -> Translation | None:
    """Return the query's translation, or None if it is huge or reads the clock or a table."""
    if len(sql) > _MAX_SQL or _MARK in sql or _CHANGES_BETWEEN_RUNS.search(sql):
        return None
    given = tuple((name, _parameter(name, each)) for name, each in parameters.items())
    return _translate(sql, given) if _ONLY_METADATA.search(sql) else None


@lru_cache(maxsize=128)
def _translate(sql: str, parameters: tuple[tuple[str, str], ...]) -> Translation | None:
    tree = parse(sql)
    tables = _tables(tree)
    if len(tables) > _MAX_VIEWS or not all(is_metadata(path_of(node)) for node in tables):
        return None
    if any(group.find(exp.Parameter) for group in tree.find_all(exp.Group)):
        return None  # DuckDB would not see that two of its parameters are the same one.
    name_columns(tree)
    return Translation(tree, dict(parameters))


def _tables(tree: Node) -> list[exp.Table]:
    ctes = {cte.alias.lower() for cte in tree.find_all(exp.CTE)}
    return [node for node in tree.find_all(exp.Table) if path_of(node).lower() not in ctes]
