"""A stand-in for Snowflake on loopback: fakesnow, behind a front that adds what it lacks.

fakesnow runs the SELECTs, and SHOWs databases, schemas and primary keys. The front checks logins,
pages and caps SHOW, and answers the other SHOWs from rows that we wrote after Snowflake's docs.
"""

import gzip
import json
import os
import re
import socket
import subprocess
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import jwt
import pytest
import requests
import snowflake.connector

from benchmarks.environments import python_with
from benchmarks.servers import free_port
from tests.support.servers import PASSWORD, installing
from tests.support.workspace import step, urn

TOKEN = "a-token-of-the-stand-in"
CHANGED = 1_700_000_000_000
TOO_MUCH_DATA = 90030, "Information schema query returned too much data."
REFUSED = 2003, "SQL compilation error:\nObject does not exist or not authorized."
_NO_DETECTION = {"SNOWFLAKE_DISABLE_PLATFORM_DETECTION": "true"}
_TYPE = """data_type VARCHAR, character_maximum_length INT, numeric_precision INT,
    numeric_scale INT, dtd_identifier VARCHAR"""
_SEED = f"""
CREATE DATABASE shop; CREATE SCHEMA shop.sales; CREATE SCHEMA shop.mart; USE SCHEMA shop.sales;
CREATE TABLE customers (id NUMBER(38,0) PRIMARY KEY, name VARCHAR(40), home VARIANT, extra VARIANT);
CREATE TABLE orders (id NUMBER(38,0) PRIMARY KEY, customer NUMBER(38,0), total NUMBER(10,2));
COMMENT ON TABLE orders IS 'What was bought';
INSERT INTO orders VALUES (1, 1, 10), (2, 1, 30), (3, NULL, 20);
CREATE TABLE "odd one" ("Mixed" INT);
CREATE VIEW big AS SELECT id, total FROM orders;
CREATE TABLE shop.mart.daily (customer NUMBER(38,0), spent NUMBER(10,2));
CREATE TABLE shop.mart.archive (id NUMBER(38,0), total NUMBER(10,2));
CREATE DATABASE snowflake; CREATE SCHEMA snowflake.account_usage;
USE SCHEMA snowflake.account_usage;
CREATE TABLE query_history (query_id VARCHAR, query_text VARCHAR, query_type VARCHAR,
    session_id INT, user_name VARCHAR, database_name VARCHAR, schema_name VARCHAR,
    start_time TIMESTAMP_TZ, end_time TIMESTAMP_TZ, execution_status VARCHAR, query_tag VARCHAR);
CREATE TABLE access_history (query_id VARCHAR, query_start_time TIMESTAMP_TZ,
    direct_objects_accessed VARIANT, objects_modified VARIANT);
CREATE TABLE own_views (table_catalog VARCHAR, table_schema VARCHAR, table_name VARCHAR,
    view_definition VARCHAR, is_secure VARCHAR, deleted INT);
INSERT INTO own_views VALUES
    ('SHOP', 'SALES', 'BIG', 'create secure view big as select 1, 2', 'YES', 1),
    ('SHOP', 'SALES', 'BIG', 'create secure view big as select id, total from orders', 'YES', NULL);
CREATE TABLE users (name VARCHAR, email VARCHAR, created_on INT);
INSERT INTO users VALUES ('ANN', 'old@example.com', 1), ('ANN', 'Ann@example.com', 2);
CREATE TABLE tag_references (tag_database VARCHAR, tag_schema VARCHAR, tag_name VARCHAR,
    tag_value VARCHAR, domain VARCHAR, object_database VARCHAR, object_schema VARCHAR,
    object_name VARCHAR, column_name VARCHAR, object_deleted INT);
INSERT INTO tag_references VALUES
    ('GOV', 'TAGS', 'TIER', 'Silver', 'DATABASE', NULL, NULL, 'SHOP', NULL, NULL),
    ('GOV', 'TAGS', 'TIER', 'Gold', 'TABLE', 'SHOP', 'SALES', 'ORDERS', NULL, NULL),
    ('GOV', 'TAGS', 'GONE', 'x', 'TABLE', 'SHOP', 'SALES', 'ORDERS', NULL, 1),
    ('GOV', 'TAGS', 'PII', 'name', 'COLUMN', 'SHOP', 'SALES', 'CUSTOMERS', 'NAME', NULL);
CREATE TABLE own_fields (object_schema VARCHAR, object_name VARCHAR, row_identifier VARCHAR,
    field_name VARCHAR, ordinal_position INT, {_TYPE});
INSERT INTO own_fields VALUES
    ('SALES', 'CUSTOMERS', 'HOME', 'zip code', 1, 'TEXT', 5, NULL, NULL, 'a'),
    ('SALES', 'CUSTOMERS', 'HOME', 'rooms', 2, 'ARRAY', NULL, NULL, NULL, 'b'),
    ('SALES', 'CUSTOMERS', 'c', 'area', 1, 'NUMBER', NULL, 5, 1, 'd');
CREATE TABLE own_element_types (object_schema VARCHAR, object_name VARCHAR,
    collection_type_identifier VARCHAR, {_TYPE});
INSERT INTO own_element_types VALUES ('SALES', 'CUSTOMERS', 'b', 'OBJECT', NULL, NULL, NULL, 'c');
CREATE TABLE own_procedures (procedure_schema VARCHAR, procedure_name VARCHAR,
    argument_signature VARCHAR, procedure_language VARCHAR, procedure_definition VARCHAR,
    comment VARCHAR);
INSERT INTO own_procedures VALUES ('SALES', 'KEEP', '(LEAST NUMBER)', 'SQL',
    'BEGIN INSERT INTO shop.mart.archive SELECT id, total FROM orders WHERE id > :least; END',
    'Keeps orders');
CREATE TABLE own_pipes (pipe_schema VARCHAR, pipe_name VARCHAR, definition VARCHAR,
    comment VARCHAR);
CREATE TABLE own_stages (stage_catalog VARCHAR, stage_schema VARCHAR, stage_name VARCHAR,
    stage_url VARCHAR, created TIMESTAMP_TZ, deleted INT);
INSERT INTO own_stages VALUES
    ('SHOP', 'SALES', 'LAKE', 's3://lake/raw/', '2020-01-01 00:00:00+00:00', NULL),
    ('SHOP', 'MART', 'way out', 'gcs://exports', '2020-01-01 00:00:00+00:00', NULL),
    ('SHOP', 'SALES', 'REMADE', 's3://other/', '2999-01-01 00:00:00+00:00', NULL),
    ('SHOP', 'SALES', 'INSIDE', NULL, '2020-01-01 00:00:00+00:00', NULL);
CREATE TABLE own_tables (table_catalog VARCHAR, table_schema VARCHAR, table_name VARCHAR,
    table_type VARCHAR, table_schema_id INT, deleted INT);
CREATE TABLE own_schemata (schema_id INT, deleted INT);
INSERT INTO own_schemata VALUES (1, NULL), (2, 1)
"""
# For the views and columns of INFORMATION_SCHEMA that fakesnow lacks or leaves blank.
_REWRITES = {
    r'"SHOP"\.INFORMATION_SCHEMA\.(FIELDS|ELEMENT_TYPES|PROCEDURES|PIPES|STAGES)': (
        r"snowflake.account_usage.own_\1"
    ),
    r"comment, data_type(.*)dtd_identifier": (
        r"comment, IFF(column_name IN ('HOME', 'EXTRA'), 'OBJECT', data_type) AS data_type\1"
        r"column_name AS dtd_identifier"
    ),
    r"ACCOUNT_USAGE\.(VIEWS|STAGES|TABLES|SCHEMATA)": r"account_usage.own_\1",
    r"\bis_dynamic\b": "IFF(table_name = 'DAILY', 'YES', 'NO') AS is_dynamic",
    r"\blast_altered\b": f"TO_TIMESTAMP_LTZ({CHANGED}, 3) AS last_altered",
    r"TO_TIMESTAMP_LTZ\((\d+), 3\)": lambda m: f"'{_iso(int(m[1]))}'::TIMESTAMP_TZ",
    r"^(SHOW .*) LIMIT \d+$": r"\1",
    r"^(SHOW PRIMARY KEYS IN) DATABASE .*": r"\1 SCHEMA SHOP.SALES",
}
_SHOW = re.compile(
    r"SHOW (?P<kind>.+?) IN (?P<level>DATABASE|SCHEMA|TABLE) (?P<name>\".*?\")"
    r"(?: LIMIT (?P<limit>\d+)(?: FROM '(?P<start>.*)')?)?"
)


def _iso(moment):
    return time.strftime("%Y-%m-%d %H:%M:%S", time.gmtime(moment // 1000)) + (
        f".{moment % 1000:03}+00:00"
    )


def view(name, sql, schema="SALES"):
    flags = {"is_materialized": "false", "is_secure": "false"}
    return {"name": name, "schema_name": schema, "comment": "", "text": sql, **flags}


def _shown():
    def task(name, sql, *earlier):
        names = json.dumps([f"SHOP.SALES.{each}" for each in earlier], indent=2)
        own = {"definition": sql, "predecessors": names, "state": "started", "schedule": None}
        return {"name": name, "schema_name": "SALES", "comment": "", **own}

    def stream(name, source):
        own = {"table_name": source, "source_type": "Table", "mode": "DEFAULT", "stale": "false"}
        return {"name": name, "schema_name": "MART", "comment": "", **own}

    daily = """CREATE OR REPLACE DYNAMIC TABLE daily TARGET_LAG = '1 hour' REFRESH_MODE = AUTO
        INITIALIZE = ON_CREATE WAREHOUSE = small
        AS SELECT customer, SUM(total) AS spent FROM shop.sales.orders GROUP BY 1"""
    key = "fk_name fk_schema_name fk_table_name fk_column_name key_sequence"
    key += " pk_database_name pk_schema_name pk_table_name pk_column_name"
    buyer = "BUYER", "SALES", "ORDERS", "CUSTOMER", 1, "SHOP", "SALES", "CUSTOMERS", "ID"
    return {
        "VIEWS": [view("BIG", 'create view BIG(ID, TOTAL) as select "ID", total from orders;')],
        "STREAMS": [stream("CHANGES", "SHOP.SALES.ORDERS")],
        "DYNAMIC TABLES": [
            {"name": "DAILY", "schema_name": "MART", "text": daily, "target_lag": "1 hour"}
        ],
        "TASKS": [
            task("FIRST", "INSERT INTO mart.archive SELECT id, total FROM mart.changes"),
            task("SECOND", "CALL keep(5)", "FIRST"),
        ],
        "IMPORTED KEYS": [dict(zip(key.split(), buyer, strict=True))],
    }


class Account:
    """What one test's Snowflake holds, refuses and has been asked."""

    def __init__(self, engine):
        self.engine, self.port, self.public_key = engine, None, None
        self.shown, self.errors = _shown(), {}
        """The rows of each SHOW; and by a pattern for statements, an error's number and text."""
        self.rewrites = {}
        """By a pattern, what to put in its place before fakesnow gets a statement."""
        self.statements, self.logins, self.paths = [], [], set()
        self._count = 0
        for name in ("query_history", "access_history", "own_pipes", "own_tables"):
            self.sql(f"DELETE FROM snowflake.account_usage.{name}")

    def source(self, **more):
        address = {"host": "127.0.0.1", "port": self.port, "protocol": "http"}
        address |= {"disable_ocsp_checks": True, "login_timeout": 20}
        login = {"account_id": "dummy", "username": "INGEST", "password": PASSWORD}
        return step("snowflake", **{**login, "connect_args": address, **more})

    def sql(self, statement, *values):
        self.engine.cursor().execute(statement, values or None)

    def ran(self, sql, kind, minutes_ago, *, user="ANN", reads=(), writes=(), **more):
        """Add a statement to the history, and to ACCESS_HISTORY if its tables are given."""
        self._count += 1
        id, when = f"q{self._count}", _iso(int((time.time() - 60 * minutes_ago) * 1000))
        rest = {"status": "SUCCESS", "tag": ""} | more
        row = id, sql, kind, 7, user, "SHOP", "SALES", when, when, rest["status"], rest["tag"]
        marks = ", ".join(["%s"] * len(row))
        self.sql(f"INSERT INTO snowflake.account_usage.query_history VALUES ({marks})", *row)
        if reads or writes:
            read, written = (
                json.dumps([{"objectDomain": "Table", "objectName": name} for name in names])
                for names in (reads, writes)
            )
            insert = "INSERT INTO snowflake.account_usage.access_history SELECT %s, %s, "
            self.sql(f"{insert} PARSE_JSON(%s), PARSE_JSON(%s)", id, when, read, written)

    def login_refusal(self, login):
        self.logins.append(login)
        kind = login.get("AUTHENTICATOR")
        if kind == "SNOWFLAKE_JWT":
            try:
                jwt.decode(login["TOKEN"], self.public_key, ["RS256"])
            except jwt.InvalidTokenError:
                return _error(390144, "JWT token is invalid.")
        elif kind in ("OAUTH", "PROGRAMMATIC_ACCESS_TOKEN"):
            if login["TOKEN"] != TOKEN:
                return _error(390303, "Invalid OAuth access token.")
        elif login["PASSWORD"] != PASSWORD:
            return _error(390100, "Incorrect username or password was specified.")
        return None

    def answer(self, sql):
        """The reply to a statement, or None if it is fakesnow's to give."""
        self.statements.append(sql)
        for pattern, error in self.errors.items():
            if re.search(pattern, sql, re.DOTALL):
                return _error(*error)
        asked = _SHOW.fullmatch(sql)
        if not asked or asked["kind"] not in self.shown:
            return None
        place = asked["name"][1:-1].split('"."')[1:]
        rows = sorted(self.shown[asked["kind"]], key=_place)
        rows = [row for row in rows if _place(row)[: len(place)] == place]
        rows = [row for row in rows if _place(row)[1] >= (asked["start"] or "")]
        return _result(rows[: int(asked["limit"] or 10_000)])


def _place(row):
    if "fk_name" in row:
        return [row["fk_schema_name"], row["fk_table_name"]]
    return [row["schema_name"], row["name"]]


def _error(number, message):
    code = f"{number:06}"
    data = {"errorCode": code, "sqlState": "02000"}
    return {"success": False, "code": code, "message": message, "data": data}


def _result(rows):
    first = rows[0] if rows else {"name": ""}
    blank = {"length": None, "precision": 38, "scale": 0, "nullable": True}
    columns = [
        {"name": name, "type": "fixed" if isinstance(value, int) else "text", **blank}
        for name, value in first.items()
    ]
    values = [[None if row[key] is None else str(row[key]) for key in first] for row in rows]
    data = {"rowtype": columns, "rowset": values, "total": len(rows), "queryId": "front"}
    return {"success": True, "data": data | {"queryResultFormat": "json"}}


class _Front(BaseHTTPRequestHandler):
    def do_POST(self):
        account, path = self.server.account, self.path.partition("?")[0]
        account.paths.add(path)
        data = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        is_packed = self.headers.get("Content-Encoding") == "gzip"
        body = json.loads((gzip.decompress(data) if is_packed else data) or "{}")
        if path.endswith("login-request"):
            reply = account.login_refusal(body["data"])
        elif path.endswith("query-request"):
            reply = account.answer(body["sqlText"])
            for pattern, replacement in (account.rewrites | _REWRITES).items():
                body["sqlText"] = re.sub(pattern, replacement, body["sqlText"])
        else:
            reply = {"success": True}
        if reply is None:
            with requests.Session() as relay:
                relay.trust_env = False
                url = f"http://127.0.0.1:{account.engine.port}{self.path}"
                headers = {"Authorization": self.headers.get("Authorization")}
                reply = relay.post(url, json=body, headers=headers).json()
        data = json.dumps(reply).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass


@contextmanager
def _fakesnow(log):
    with installing("fakesnow"):
        python = python_with("fakesnow[server]==0.12.1", "snowflake-connector-python<5")
    port = free_port()
    command = [python, "-m", "uvicorn", "fakesnow.server:app", "--port", str(port)]
    with log.open("w") as output:
        process = subprocess.Popen(command, stdout=output, stderr=output, cwd=log.parent)
    try:
        deadline = time.monotonic() + 120
        while True:
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    break
            assert process.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.2)
        yield port
    finally:
        process.terminate()
        process.wait(60)


@pytest.fixture(scope="session")
def fakesnow(tmp_path_factory):
    """A connection to fakesnow itself, which holds the shop."""
    os.environ.update(_NO_DETECTION)
    quiet = {"CLIENT_TELEMETRY_ENABLED": False, "CLIENT_OUT_OF_BAND_TELEMETRY_ENABLED": False}
    with (
        _fakesnow(tmp_path_factory.mktemp("fakesnow") / "log") as port,
        snowflake.connector.connect(
            **dict.fromkeys(("account", "user", "password"), "dummy"),
            host="127.0.0.1",
            port=port,
            protocol="http",
            platform_detection_timeout_seconds=0.0,
            disable_ocsp_checks=True,
            session_parameters=quiet,
        ) as connection,
    ):
        for statement in re.split(r";(?! END)", _SEED):
            connection.cursor().execute(statement)
        yield connection


@pytest.fixture
def account(fakesnow):
    with ThreadingHTTPServer(("127.0.0.1", 0), _Front) as server:
        server.account = Account(fakesnow)
        server.account.port = server.server_port
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server.account
        server.shutdown()


def table(name):
    return urn(f"shop.{name}", "snowflake")


def upstreams(work, name):
    found = work.get(table(name)).get("upstreamLineage", {"upstreams": []})["upstreams"]
    return [each["dataset"] for each in found]


def series(work, name, aspect):
    entries = (e for e in json.loads(work.export()) if e["entityUrn"] == table(name))
    return [e["aspect"]["json"] for e in entries if e["aspectName"] == aspect]
