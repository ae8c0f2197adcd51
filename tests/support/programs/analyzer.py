"""Google's SQL analyzer, ZetaSQL, as a fixture that checks statements meant for BigQuery."""

import re

import pytest

from tests.support.metadata_views import metadata_columns

_SYSTEM_VARIABLES = {
    "row_count": "INT64",
    "project_id": "STRING",
    "error": "STRUCT<message STRING, statement_text STRING, formatted_stack_trace STRING>",
}
_PSEUDO_COLUMNS = {
    "_PARTITIONTIME": "TIMESTAMP",
    "_PARTITIONDATE": "DATE",
    "_TABLE_SUFFIX": "STRING",
}
_REST_TYPES = {"INTEGER": "INT64", "FLOAT": "FLOAT64"}


class BadStatement(AssertionError):
    """The analyzer's complaint, followed by the statement."""


@pytest.fixture(scope="session")
def analyzer():
    """One Analyzer for the whole run."""
    return Analyzer()


class Analyzer:
    """Resolves the names and types in a statement or script without running it."""

    def __init__(self):
        # Imported late: they are slow, and most tests do not need them.
        import wasmtime
        from zetasql.core import exceptions, wasm_client
        from zetasql.wasi import get_wasm_path
        from zetasql.wasi._pb2.zetasql.local_service import local_service_pb2
        from zetasql.wasi._pb2.zetasql.proto import options_pb2

        # zetasql has no setting for wasmtime's disk cache, without which every run recompiles it.
        config = wasmtime.Config()
        config.cache = True
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(wasm_client, "Config", lambda: config)
            self._client = wasm_client.WasmClient(get_wasm_path())
        self._messages, self._server_error = local_service_pb2, exceptions.ServerError
        self._language = self._client.call_grpc_func(
            "ZetaSqlLocalService_GetLanguageOptions",
            local_service_pb2.LanguageOptionsRequest(maximum_features=True),
            options_pb2.LanguageOptionsProto,
        )
        self._language.product_mode = "PRODUCT_EXTERNAL"
        self._language.reserved_keywords.append("QUALIFY")
        self._language.ClearField("supported_statement_kinds")  # None listed means all.
        self._types = {}

    def check(self, sql, parameters=None, tables=None):
        """Raise BadStatement unless every statement resolves; return the tables as it leaves them.

        `parameters` is {name: type} and `tables` is {"p.d.t": [(column, type), ...]}, with types
        as SQL text. What the script creates or adds is in the result, which can be passed back in.
        """
        tables = {name: list(columns) for name, columns in (tables or {}).items()}
        request = self._messages.ParseRequest(
            sql_statement=sql, allow_script=True, options=self._language
        )
        statements = self._call("Parse", request, sql).parsed_script.statement_list_node
        if not statements.statement_list:
            raise BadStatement("There is no statement to check.")
        self._walk(statements, _Script(sql, parameters or {}, tables))
        return tables

    def _walk(self, node, script):
        kind = node.DESCRIPTOR.name
        if kind == "AnyASTStatementProto" and not node.HasField("ast_script_statement_node"):
            self._statement(node, script)
        elif kind == "ASTVariableDeclarationProto":
            value = script.text(node.default_value) if node.HasField("default_value") else "NULL"
            if node.HasField("type"):
                value = f"CAST({value} AS {script.text(node.type)})"
            for name in node.variable_list.identifier_list:
                script.variables[name.id_string] = self._type_of(value, node, script)
        elif kind == "ASTSingleAssignmentProto":
            value = f"[{script.text(node.variable)}, {script.text(node.expression)}]"
            self._type_of(value, node, script)
        elif kind == "AnyASTExpressionProto":  # A condition, or the message of a RAISE.
            self._type_of(script.text(node), node, script)
        else:
            for child in _children(node):
                self._walk(child, script)

    def _statement(self, node, script):
        resolved = self._analyze(script.text(node), node, script)
        for part in _descendants(resolved):
            if part.DESCRIPTOR.name == "ResolvedCreateTableStmtBaseProto":
                columns = [(each.name, each.type) for each in part.column_definition_list]
                script.tables.setdefault(".".join(part.parent.name_path), columns)
            elif part.DESCRIPTOR.name == "ResolvedAlterTableStmtProto":
                columns = script.tables.get(".".join(part.parent.name_path), [])
                for action in part.parent.alter_action_list:
                    added = action.resolved_add_column_action_node.column_definition
                    if added.name and added.name not in dict(columns):
                        columns.append((added.name, added.type))

    def _type_of(self, expression, node, script):
        resolved = self._analyze(f"SELECT {expression}", node, script)
        return resolved.resolved_query_stmt_node.output_column_list[0].column.type

    def _type(self, kind):
        if not isinstance(kind, str):
            return kind
        if kind not in self._types:
            text = re.sub(r"\b[A-Z]+\b", lambda word: _REST_TYPES.get(word[0], word[0]), kind)
            request = self._request(f"SELECT CAST(NULL AS {text})")
            query = self._call("Analyze", request, kind).resolved_statement.resolved_query_stmt_node
            self._types[kind] = query.output_column_list[0].column.type
        return self._types[kind]

    def _analyze(self, sql, node, script):
        request = self._request(sql)
        options, catalog = request.options, request.simple_catalog
        catalog.builtin_function_options.language_options.CopyFrom(self._language)
        for name, kind in script.parameters.items():
            options.query_parameters.add(name=name, type=self._type(kind))
        for name, kind in _SYSTEM_VARIABLES.items():
            options.system_variables.add(name_path=[name], type=self._type(kind))
        for name, kind in _PSEUDO_COLUMNS.items():
            options.ddl_pseudo_columns.add(name=name, type=self._type(kind))
        for name, kind in script.variables.items():
            catalog.constant.add(name_path=[name], type=kind).value.SetInParent()
        # BigQuery reads `p.d.t` and `p`.`d`.`t` alike; ZetaSQL needs each spelling in its catalog.
        for path in _paths(node):
            name = ".".join(path)
            if columns := script.tables.get(name) or metadata_columns(name):
                self._add_table(catalog, path, columns)
        return self._call("Analyze", request, sql).resolved_statement

    def _add_table(self, catalog, path, columns):
        for name in path[:-1]:
            inner = (each for each in catalog.catalog if each.name.lower() == name.lower())
            catalog = next(inner, None) or catalog.catalog.add(name=name)
        table = catalog.table.add(name=path[-1])
        for name, kind in columns:
            pseudo = name in _PSEUDO_COLUMNS
            table.column.add(
                name=name, type=self._type(kind), is_pseudo_column=pseudo, is_writable_column=True
            )

    def _request(self, sql):
        request = self._messages.AnalyzeRequest(sql_statement=sql)
        request.options.language_options.CopyFrom(self._language)
        request.options.default_timezone = "UTC"
        request.simple_catalog.name = "bigquery"
        return request

    def _call(self, method, request, sql):
        response = getattr(self._messages, f"{method}Response")
        try:
            return self._client.call_grpc_func(f"ZetaSqlLocalService_{method}", request, response)
        except self._server_error as error:
            raise BadStatement(f"{error}\n\n{sql}") from None


class _Script:
    """A script's text, and the names in scope as it is read from top to bottom."""

    def __init__(self, sql, parameters, tables):
        self._source = sql.encode()
        self.parameters, self.tables, self.variables = parameters, tables, {}

    def text(self, node):
        # A node's place is kept in its base class, which these messages nest as `parent`.
        while node.DESCRIPTOR.name != "ASTNodeProto":
            wrapper = node.DESCRIPTOR.name.startswith("Any")
            node = next(_children(node)) if wrapper else node.parent
        place = node.parse_location_range
        return self._source[place.start : place.end].decode()


def _children(node):
    for field, value in node.ListFields():
        if field.message_type:
            yield from value if field.is_repeated else [value]


def _descendants(node):
    pending = [node]
    while pending:
        yield (node := pending.pop())
        pending.extend(_children(node))


def _paths(node):
    return {
        tuple(name.id_string for name in part.names)
        for part in _descendants(node)
        if part.DESCRIPTOR.name == "ASTPathExpressionProto"
    }
