"""Real drivers, where they are installed. Each needs a throwaway server on loopback, with no password, whose port is in
`TEST_POSTGRES_PORT`, `TEST_MYSQL_PORT`, `TEST_REDIS_PORT` or `TEST_MONGODB_PORT`.
"""

import importlib.util
import os
from typing import NamedTuple

import pytest

from spangate_evals.shadow.agent.shadow import AgentShadow
from tests.support.shadowing import staged


class Driver(NamedTuple):
    server: str
    connect: str
    write: str = "sql('INSERT INTO shadowed VALUES (1)')"
    count: str = "sql('SELECT count(*) FROM shadowed').fetchone()[0]"
    prepare: str = "sql('CREATE TABLE IF NOT EXISTS shadowed (id int)')"


POSTGRES = "host='127.0.0.1', port=PORT, user='postgres'"
MYSQL = "host='127.0.0.1', port=PORT, user='root', database='sys', autocommit=True"
DRIVERS = {
    "psycopg": Driver("POSTGRES", f"psycopg.connect({POSTGRES}, autocommit=True)"),
    "psycopg2": Driver("POSTGRES", f"psycopg2.connect({POSTGRES}); db.autocommit = True"),
    "asyncpg": Driver(
        "POSTGRES",
        f"wait(asyncpg.connect({POSTGRES}))",
        "wait(db.execute('INSERT INTO shadowed VALUES (1)'))",
        "wait(db.fetchval('SELECT count(*) FROM shadowed'))",
        "wait(db.execute('CREATE TABLE IF NOT EXISTS shadowed (id int)'))",
    ),
    "pymysql": Driver("MYSQL", f"pymysql.connect({MYSQL})"),
    "MySQLdb": Driver("MYSQL", f"MySQLdb.connect({MYSQL})"),
    "mysql.connector": Driver("MYSQL", f"mysql.connector.connect({MYSQL}, buffered=True)"),
    "redis": Driver("REDIS", "redis.Redis('127.0.0.1', PORT)", "db.rpush('shadowed', 1)", "db.llen('shadowed')", ""),
    "pymongo": Driver(
        "MONGODB",
        "pymongo.MongoClient('127.0.0.1', PORT).test.shadowed",
        "db.insert_one({})",
        "db.count_documents({})",
        "",
    ),
}
COMMON = """
import asyncio, spangate, {name}
PORT, wait = {port}, asyncio.new_event_loop().run_until_complete
def sql(statement):
    (cursor := db.cursor()).execute(statement)
    return cursor
def connect():
    global db
    db = {connect}
"""


@pytest.fixture(scope="module")
def stage(tmp_path_factory, embedded_collector):
    with staged(tmp_path_factory.mktemp("shop"), embedded_collector.client) as stage:
        stage.reset()
        stage.recorded = stage.record("pass")
        yield stage


def needs(name, *marks):
    is_absent = importlib.util.find_spec(name.partition(".")[0]) is None
    return pytest.param(name, marks=[pytest.mark.skipif(is_absent, reason=f"{name} is not installed"), *marks])


def served(name):
    variable = f"TEST_{DRIVERS[name].server}_PORT"
    return needs(name, pytest.mark.skipif(variable not in os.environ, reason=f"{variable} is not set"))


@pytest.mark.parametrize("name", list(map(served, DRIVERS)))
def test_a_database_is_reached_only_by_read_only_tools(stage, write, name):
    driver, real = DRIVERS[name], {}
    common = COMMON.format(name=name, port=os.environ[f"TEST_{driver.server}_PORT"], connect=driver.connect)
    exec(f"{common}\nconnect()\n{driver.prepare}", real)
    before = eval(driver.count, real)

    assert stage.play(f"{common}\nconnect()\n{driver.write}", stage.recorded).status == "blocked"
    reading = f"{common}\nwith spangate.retrieval(): connect(); answer = {driver.count}\n"
    result = stage.play(reading, stage.recorded)
    assert (result.reason, result.outcome.output) == (None, before)
    assert stage.play(reading + driver.write, stage.recorded).where in ("play.py:4", "play.py:11")
    if name != "asyncpg":
        functions = f"count = spangate.retrieval(lambda: {driver.count})\ndef agent(lines): return eval(lines)"
        write("candidate.py", f"{common}\nconnect()\n{functions}")
        with AgentShadow("candidate:agent") as shadow:
            result = stage.play("count()", stage.recorded, shadow=shadow)
            assert (result.reason, result.outcome.output) == (None, before)
            assert stage.play(driver.write, stage.recorded, shadow=shadow).status == "blocked"

    exec(driver.write, real)
    assert eval(driver.count, real) == before + 1


NATIVE = {
    "duckdb": "duckdb.sql(f\"COPY (SELECT 1) TO '{place('copied')}'\")",
    "pycurl": "(curl := pycurl.Curl()).setopt(curl.URL, os.environ['SHOP_URL']); curl.perform()",
    "uvloop": "uvloop.run(asyncio.open_connection(*os.environ['SHOP_URL'][7:].split(':')))",
    "confluent_kafka": "confluent_kafka.Producer({}).produce('refunds', b'1')",
    "pymssql": "pymssql.connect(os.environ['SHOP_URL'][7:])",
    "oracledb": "oracledb.connect(user='u', password='p', dsn=os.environ['SHOP_URL'][7:] + '/s')",
    "pyodbc": "pyodbc.connect('')",
}


@pytest.mark.parametrize("name", list(map(needs, NATIVE)))
def test_native_code_is_stopped_before_it_starts(stage, name):
    result = stage.play(f"import {name}\n{NATIVE[name]}", stage.recorded)
    assert (result.status, result.where) == ("blocked", "play.py:2"), result.reason
