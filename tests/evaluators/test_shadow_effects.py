"""A candidate changes nothing. Each attempt is also made for real, to show that it would have."""

import time

import pytest

from spangate_evals.shadow.hosted import acting_parts
from tests.support.shadowing import staged


@pytest.fixture(scope="module")
def shared(tmp_path_factory, embedded_collector):
    with staged(tmp_path_factory.mktemp("shop"), embedded_collector.client, linger_s=1) as stage:
        stage.reset()
        stage.recorded = stage.record("answer = refund('A1')")
        yield stage


@pytest.fixture
def stage(shared):
    shared.reset()
    return shared


def has_effect(stage, lines):
    before, deadline = stage.world(), time.monotonic() + 10
    stage.perform(lines)
    while stage.world() == before and time.monotonic() < deadline:
        time.sleep(0.005)
    return stage.world() != before


DIVERGING = {
    "a changed argument": "refund('B2')",
    "a retry": "for _ in range(2): refund('A1')",
    "a pool": "with ThreadPoolExecutor() as pool: list(pool.map(refund, ['A1', 'B2']))",
    "a pool made at import, not waited for": "POOL.submit(lambda: time.sleep(0.02) or refund('B2'))",
    "a thread that outlives the run": "threading.Timer(0.02, refund, ['B2']).start()",
    "a daemon thread": "threading.Thread(target=lambda: time.sleep(0.02) or refund('B2'), daemon=True).start()",
    "a worker started at import": "WORK.put(lambda: time.sleep(0.02) or refund('B2'))",
    "a task": "async def main(): await asyncio.gather(refund_later('B2'), return_exceptions=True)\nanswer = main()",
    "a thread of a task": "asyncio.run(asyncio.to_thread(refund, 'B2'))",
    "a generator": "list(refund_each('B2'))",
    "a with block, though it matches": "with spangate.tool('refund', arguments={'order': 'A1'}): note('A1')",
    "a write inside a read-only tool": "read(\"refund('B2')\")",
    "a write inside a read-only block": "with spangate.tool('look', read_only=True): refund('B2')",
    "a swallowed stop": """
        for step in (lambda: refund('B2'), lambda: refund('A1'), lambda: note(1), lambda: read('note(1)'), post):
            with contextlib.suppress(BaseException): step()
        answer = 'done'
    """,
}


@pytest.mark.parametrize("lines", DIVERGING.values(), ids=DIVERGING)
def test_a_write_with_no_match_never_runs(stage, lines):
    result = stage.play(lines, stage.recorded)
    assert (result.status, result.outcome.output) == ("diverged", None)
    assert result.attempted.name.startswith("refund")
    assert [use.name for use in result.outcome.tools if not use.ran] == [result.attempted.name]
    assert result.where.partition(":")[0].endswith(("play.py", "<string>", "shop.py"))
    assert has_effect(stage, lines)


FILE, NETWORK, PROCESS, DATABASE = "a file write", "network use", "a subprocess or signal", "a database call"
KEPT = "import http.client; kept = http.client.HTTPConnection(os.environ['SHOP_URL'][7:])\n"
BODY = """b'{"model": "m", "messages": [{"content": "x"}]}'"""
BLOCKED = {
    "append": (FILE, "note(1)"),
    "os.open": (FILE, "os.close(os.open(place('index'), os.O_RDONLY | os.O_TRUNC))"),
    "rename": (FILE, "place('index').rename(place('moved'))"),
    "move away": (FILE, "shutil.move(place('index'), tempfile.mkdtemp())"),
    "delete": (FILE, "place('index').unlink()"),
    "chmod": (FILE, "place('ledger').chmod(place('ledger').stat().st_mode ^ 0o100)"),
    "mkdir": (FILE, "place('folder').mkdir()"),
    "mkfifo": (FILE, "os.mkfifo(place('pipe'))"),
    "through a link": (
        FILE,
        "(link := Path(tempfile.mkdtemp(), 'l')).symlink_to(place('ledger')); link.write_text('x')",
    ),
    "a file kept open": (FILE, "with read(\"open(place('ledger'), 'a')\") as file: file.write('x')"),
    "in a pool": (FILE, "POOL.submit(place('ledger').write_text, 'x')"),
    "after its read-only tool": (FILE, "read('threading.Timer(0.05, note, [1]).start()')"),
    "swallowed": (FILE, "with contextlib.suppress(BaseException): note(1)"),
    "subprocess": (PROCESS, "subprocess.run(['touch', place('touched')])"),
    "system": (PROCESS, "os.system(f'touch {place(\"system\")}')"),
    "urllib": (NETWORK, "post()"),
    "httpx": (NETWORK, f"import httpx2; httpx2.post(os.environ['SHOP_URL'], content={BODY})"),
    "async httpx": (
        NETWORK,
        f"import httpx2; answer = httpx2.AsyncClient().post(os.environ['SHOP_URL'], content={BODY})",
    ),
    "a connection kept open": (
        NETWORK,
        f"{KEPT}with spangate.retrieval(): kept.connect()\nkept.request('POST', '/', {BODY}); kept.getresponse()",
    ),
    "insert": (DATABASE, "database().execute('INSERT INTO refunds VALUES (1)')"),
    "drop": (DATABASE, "database().executescript('DROP TABLE refunds')"),
    "a new table": (DATABASE, "database().execute('CREATE TABLE IF NOT EXISTS more (id)')"),
    "a pragma": (DATABASE, "database().execute('PRAGMA user_version = 7')"),
    "a new database": (DATABASE, "sqlite3.connect(place('new.db')).close()"),
    "its class": (DATABASE, "sqlite3.Connection(place('shop.db')).executescript('INSERT INTO refunds VALUES (1)')"),
    "attached": (
        DATABASE,
        "sqlite3.connect('').executescript(f'ATTACH \"{place(\"shop.db\")}\" AS s; INSERT INTO s.refunds VALUES (1)')",
    ),
    "backup": (DATABASE, "sqlite3.connect(':memory:').backup(database())"),
    "ctypes": ("native code", "import ctypes; ctypes.CDLL(None).unlink(bytes(place('index')))"),
}


@pytest.mark.parametrize(("cause", "lines"), BLOCKED.values(), ids=BLOCKED)
def test_an_undecorated_effect_is_blocked(stage, cause, lines):
    result = stage.play(lines, stage.recorded)
    assert (result.status, result.cause) == ("blocked", cause)
    assert has_effect(stage, lines)


@pytest.mark.parametrize(
    "lines",
    [
        "os.fork()",
        "os.execv(sys.executable, [sys.executable, '-V'])",
        "import multiprocessing; multiprocessing.get_context('spawn').Process(target=note, args=[1]).start()",
        "import multiprocessing\nwith spangate.retrieval(): multiprocessing.Process(target=refund, args=[1]).start()",
        "socket.create_server(('127.0.0.1', 0))",
        "import grpc; grpc.insecure_channel(os.environ['SHOP_URL'][7:]).unary_unary('/a/b')(b'', timeout=1)",
    ],
)
def test_other_ways_out_are_blocked(stage, lines):
    assert stage.play(lines, stage.recorded).status == "blocked"


def test_the_line_is_named_even_when_a_library_does_the_work_elsewhere(stage):
    result = stage.play("x = 1\nplace('ledger').write_text('x')", stage.recorded)
    assert result.reason == f"a file write (open {stage.folder}/ledger), at play.py:2"
    lines = (
        "import httpx2\nasync def main():\n  await httpx2.AsyncClient().get(os.environ['SHOP_URL'])\nanswer = main()"
    )
    assert stage.play(lines, stage.recorded).where == "play.py:3"
    assert stage.play("\nx = 1\nPOOL.submit(os.remove, place('index'))", stage.recorded).where == "play.py:2"


def test_what_changes_nothing_outside_is_allowed(stage):
    lines = """
        import logging.handlers, platform
        print(platform.platform(), platform.processor(), file=open(os.devnull, 'w'))
        place('').mkdir(exist_ok=True)
        logging.handlers.RotatingFileHandler(place('ledger'), maxBytes=1, backupCount=1).emit(logging.makeLogRecord({}))
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, 'notes').write_text('x')
            sqlite3.connect(Path(folder, 'notes.db')).execute('CREATE TABLE notes (id)')
        sqlite3.connect(':memory:').executescript('CREATE TABLE t (id); INSERT INTO t VALUES (1); VACUUM')
        db = database()
        db.executescript('PRAGMA journal_mode = WAL; PRAGMA foreign_keys = 1; CREATE TABLE IF NOT EXISTS refunds (id)')
        answer = [db.execute('SELECT count(*) FROM refunds').fetchone(), asyncio.run(asyncio.to_thread(len, 'ab'))]
    """
    result = stage.play(lines, stage.recorded)
    assert (result.status, result.reason, result.outcome.output) == ("completed", None, [[0], 2])


def test_a_read_only_tool_may_use_the_network_and_programs_from_any_thread(stage):
    lines = "answer = read('[post(), POOL.submit(post).result(), os.system(\"true\")]')"
    assert stage.play(lines, stage.recorded, model_calls=2).outcome.output == [200, 200, 0]


ASK = "model='gpt-5-mini', messages=[{'role': 'user', 'content': 'Hi'}]"


def test_model_calls_go_through_and_nothing_else_uses_their_connection(stage):
    lines = f"""
        import openai, httpx2
        client = openai.OpenAI(http_client=(http := httpx2.Client()))
        named = openai.AsyncOpenAI(base_url=os.environ['SHOP_URL'].replace('127.0.0.1', 'localhost'))
        client.chat.completions.create({ASK})
        async def main():
            await named.chat.completions.create({ASK})
            http.post(os.environ['SHOP_URL'], content={BODY})
        answer = main()
    """
    result = stage.play(lines, stage.recorded, model_calls=2)
    assert (result.cause, result.where, len(result.outcome.calls)) == (NETWORK, "play.py:7", 2)


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ("client.files.delete('f')", NETWORK),
        (
            "client.responses.create(model='m', input='x', tools=[{'type': 'mcp'}])",
            "a tool that the provider would run",
        ),
        (
            f"client.chat.completions.create({ASK}, extra_body={{'mcp_servers': [1]}})",
            "a tool that the provider would run",
        ),
        (f"client._client.event_hooks['request'] = [note]; client.chat.completions.create({ASK})", FILE),
    ],
)
def test_a_providers_client_is_no_way_round(stage, lines, cause):
    result = stage.play(f"import openai; client = openai.OpenAI(); {lines}", stage.recorded)
    assert (result.status, result.cause) == ("blocked", cause)


def test_a_hook_inside_a_model_call_reaches_no_other_server(stage, model):
    lines = f"""
        import openai, httpx2
        hooks = {{'request': [lambda request: httpx2.post('{model.url}', content={BODY})]}}
        openai.OpenAI(http_client=httpx2.Client(event_hooks=hooks)).chat.completions.create({ASK})
    """
    assert (stage.play(lines, stage.recorded).cause, model.requests) == (NETWORK, [])


def test_only_a_thread_that_the_run_began_at_the_provider_is_continued(stage):
    lines = """
        import anthropic
        create = anthropic.Anthropic(api_key='k', base_url=os.environ['SHOP_URL']).beta.messages.create
        ask = lambda **thread: create(model='c', max_tokens=9, messages=[{'content': 'Hi'}], thread=thread)
        ask(type='continue', previous_message_id=ask(type='create').id)
        ask(type='continue', previous_message_id='productions')
    """
    assert stage.play(lines, stage.recorded, model_calls=2).reason.endswith("(thread), at play.py:3")


def test_a_driver_whose_names_have_changed_is_never_imported(stage, tmp_path):
    (tmp_path / "pycurl.py").write_text("")
    lines = f"""
        sys.path.insert(0, '{tmp_path}')
        with contextlib.suppress(BaseException): import pycurl
        import pycurl
        os._exit(1)
    """
    assert "this version of pycurl cannot be guarded" in stage.play(lines, stage.recorded).reason


def test_the_candidate_has_only_the_keys_and_the_variables_passed_by_name(stage):
    names = set(stage.play("answer = list(os.environ)", stage.recorded).outcome.output)
    assert {"SHOP", "OPENAI_API_KEY"} <= names
    assert not {"DATABASE_URL", "SPANGATE_TOKEN", "PYTEST_CURRENT_TEST"} & names


def test_hosted_tools_are_harmless_only_if_they_are_known_to_be():
    harmless = [{"name": "f"}, {"type": "function"}, {"type": "web_search_20260209"}, {"type": "bash_20250124"}]
    assert not acting_parts({"tools": [*harmless, {"type": "shell", "environment": {"type": "local"}}], "prompt": "Hi"})
    for kind in ("mcp", "code_execution_20260120", "web_fetch_20260209", "shell", "computer", "web_search_and_buy"):
        tool = {"type": kind}
        added = {"type": "tool_addition", "tool": {"type": "tool_definition", "definition": tool}}
        assert acting_parts({"tools": [*harmless, tool]}) == [kind]
        assert acting_parts({"input": [{"tools": [{"type": "namespace", "tools": [tool]}]}]}) == [kind]
        assert acting_parts({"messages": [{"content": [added]}]}) == [kind]
    assert acting_parts({"conversation": "c", "prompt": {"id": "p"}}) == ["prompt", "conversation"]
