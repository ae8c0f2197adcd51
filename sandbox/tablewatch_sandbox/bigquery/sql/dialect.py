"""GoogleSQL to DuckDB's SQL: sqlglot's translation, corrected where the meaning would differ."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime

import sqlglot
from sqlglot import exp
from sqlglot.errors import ErrorLevel, ParseError, SqlglotError

from tablewatch_sandbox.bigquery.errors import invalid_query

Node = exp.Expr


@dataclass(frozen=True)
class Bindings:
    """What a statement can name beside tables; `variables` maps each to DuckDB's SQL for it."""

    now: datetime
    variables: dict[str, str]


def parse(sql: str) -> Node:
    """Parse one GoogleSQL statement or expression."""
    try:
        return sqlglot.parse_one(sql, "bigquery")
    except ParseError as error:
        first = error.errors[0] if error.errors else {}
        raise invalid_query(
            f'Syntax error: Unexpected "{first.get("highlight")}" '
            f"at [{first.get('line')}:{first.get('col')}]"
        ) from error
    except SqlglotError as error:
        raise invalid_query(f"Syntax error: {error}") from error


def raw(sql: str) -> Node:
    """Wrap DuckDB SQL so that it passes through translation untouched."""
    return exp.Var(this=sql)


def render(tree: Node) -> str:
    """Return the DuckDB SQL of a tree that `adapt` has corrected."""
    return tree.sql(
        "duckdb", identify=True, comments=False, copy=False, unsupported_level=ErrorLevel.IGNORE
    )


def adapt(tree: Node, bindings: Bindings) -> Node:
    """Correct the tree in place, leaves first, and return its root."""
    holder = exp.Paren(this=tree)
    for node in reversed(list(tree.dfs())):
        parent, key, index = node.parent, node.arg_key, node.index
        rewritten = _bound(node, bindings) or _rewritten(node)
        if rewritten is not None and parent is not None and key:
            parent.set(key, rewritten, index)
    root: Node = holder.this.pop()
    return root


def name_columns(query: Node) -> None:
    """Name a query's unnamed columns f0_, f1_ and so on."""
    while isinstance(query, exp.SetOperation | exp.Subquery):
        query = query.this
    for column in list(query.expressions):
        if isinstance(column, exp.Dot) and not column.is_star:
            column.replace(exp.alias_(column, column.name))
    named = exp.Alias | exp.Column | exp.Star | exp.Dot
    for number, column in enumerate([c for c in query.expressions if not isinstance(c, named)]):
        column.replace(exp.alias_(column, f"f{number}_"))


def _call(name: str, *arguments: Node) -> Node:
    return exp.Anonymous(this=name, expressions=list(arguments))


def _cast(node: Node, kind: str) -> Node:
    return exp.Cast(this=node, to=exp.DataType.build(kind, dialect="duckdb"))


def _bound(node: Node, bindings: Bindings) -> Node | None:
    """Substitute the clock, parameters and variables."""
    name = None
    match node:
        case exp.CurrentTimestamp() | exp.CurrentDate() | exp.CurrentDatetime():
            now = _cast(exp.Literal.string(bindings.now.astimezone(UTC).isoformat()), "TIMESTAMPTZ")
            if isinstance(node, exp.CurrentTimestamp):
                return now
            local = _call("timezone", node.this or exp.Literal.string("UTC"), now)
            return _cast(local, "DATE") if isinstance(node, exp.CurrentDate) else local
        case exp.Parameter() if not isinstance(node.parent, exp.Parameter):
            system = isinstance(node.this, exp.Parameter)
            name = f"@@{node.this.name}" if system else f"@{node.name}"
            if name.lower() not in bindings.variables:
                raise invalid_query(f"Query parameter '{name[1:]}' not found")
        case exp.Column() if not node.table and node.name.lower() in bindings.variables:
            name = node.name
    if name is None:
        return None
    value = raw(bindings.variables[name.lower()])
    selected = isinstance(node, exp.Column) and node.arg_key == "expressions"
    return exp.alias_(value, name) if selected and isinstance(node.parent, exp.Select) else value


def _rewritten(node: Node) -> Node | None:
    match node:
        case exp.Literal() if node.is_number and not node.is_int:
            return _cast(node, "DOUBLE")
        case exp.Literal() if node.is_number and isinstance(node.parent, exp.Mul):
            return _cast(node, "BIGINT")
        case exp.DataType() if node.is_type("decimal", "bigdecimal") and not node.expressions:
            return exp.DataType.build("DECIMAL(38, 9)")
        case exp.Div():
            return _call("bq_divide", node.this, node.expression)
        case exp.CountIf():
            return exp.Count(this=exp.Case(ifs=[exp.If(this=node.this, true=exp.true())]))
        case exp.JSONFormat() if not node.args.get("to_json"):
            return _call("bq_to_json_string", node.this)
        case exp.SafeFunc():
            return _call("try", node.this)
        case exp.Format() if node.this.is_string and re.fullmatch(r"(%[st]|[^%])*", node.name):
            values = (_cast(value, "VARCHAR") for value in node.expressions)
            texts = (_call("ifnull", value, exp.Literal.string("NULL")) for value in values)
            return _call("printf", exp.Literal.string(node.name.replace("%t", "%s")), *texts)
        case exp.UnixToTime():
            return _cast(node, "TIMESTAMPTZ")
        case exp.DateAdd() | exp.DateSub() | exp.DateTrunc():
            return _cast(node, "DATE")
        case exp.ArrayAgg() | exp.GroupConcat():
            return _limited(node)
        case exp.Window() if isinstance(node.this, exp.Max | exp.Min):
            return _over_peers(node)
        case exp.In() if unnest := node.args.get("unnest"):
            items = exp.Select(expressions=[_call("unnest", unnest.expressions[0])])
            return exp.In(this=node.this, query=exp.Subquery(this=items))
        case exp.Unnest() if not isinstance(node.parent, exp.In):
            return _unnested(node)
    return None


def _limited(aggregate: Node) -> Node | None:
    """DuckDB's aggregates have no LIMIT, so slice the whole list."""
    limit = aggregate.this
    if not isinstance(limit, exp.Limit):
        return None
    whole: Node = exp.ArrayAgg(this=limit.this)
    joined = isinstance(aggregate, exp.GroupConcat)
    if joined or isinstance(aggregate.parent, exp.IgnoreNulls):
        whole = _call("list_filter", whole, raw("lambda x: x IS NOT NULL"))
    items = _call("list_slice", whole, raw("1"), limit.expression)
    separator = aggregate.args.get("separator") or exp.Literal.string(",")
    return _call("array_to_string", items, separator) if joined else items


def _over_peers(window: Node) -> Node | None:
    """Aggregate over the rows that sort equal. A PARTITION BY takes DuckDB 5 ms to set up."""
    keys = window.args.get("partition_by")
    if not keys or any(window.args.get(part) for part in ("order", "spec", "alias")):
        return None
    peers = exp.WindowSpec(kind="RANGE", start="CURRENT ROW", end="CURRENT ROW")
    return exp.Window(this=window.this, order=exp.Order(expressions=keys), spec=peers, over="OVER")


def _unnested(node: Node) -> Node:
    """Unnest in a SELECT list: DuckDB's table function copies the whole array into every row."""
    array, alias = node.expressions[0], node.args.get("alias")
    name = alias.columns[0].name if alias and alias.columns else None
    # A struct spreads into columns, and the name then means the row; else it means the value.
    items = _call("unnest", array, raw("max_depth := 2"))
    columns = [exp.alias_(items, name) if name else items]
    join = node.parent
    if isinstance(join, exp.Join) and not (join.args.get("on") or join.args.get("using")):
        join.set("on", exp.true() if join.side else None)
    if offset := node.args.get("offset"):
        # Not range(len(array)): len() of a parameter makes DuckDB plan each run anew.
        numbers = _call("list_transform", array.copy(), raw("lambda x, i: i - 1"))
        positions = _call("unnest", numbers)
        columns.append(exp.alias_(positions, offset.name if offset is not True else "offset"))
    return exp.Select(expressions=columns).subquery(name, copy=False)
