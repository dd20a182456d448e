"""One trace follows a run through threads, tasks and processes."""

import asyncio
import contextvars
import queue
import threading
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.pool import ThreadPool

import pytest

import spangate
from tests.support.processes import run_program


@spangate.tool
def work(run):
    return run


def assert_each_tool_is_under_its_run(stored, tools_a_run):
    traces = stored.traces()
    assert traces
    for trace in traces:
        agent, *tools = trace.spans
        assert [(tool.parent_span_id, tool.result, tool.user_id) for tool in tools] == [
            (agent.span_id, agent.arguments["run"], "u")
        ] * tools_a_run


def test_pools_that_outlive_a_run_give_each_task_its_own_parent(stored):
    with ThreadPoolExecutor(2) as executor, ThreadPool(2) as pool:

        @spangate.agent
        def agent(run):
            list(executor.map(work, [run] * 3))
            pool.map(work, [run] * 2)
            pool.apply(func=work, args=(run,))

        with spangate.context(user_id="u"):
            for run in range(3):
                agent(run)
        assert executor.submit(spangate.current_trace_id).result() is None
    assert_each_tool_is_under_its_run(stored, 6)


def test_threads_and_tasks(stored):
    @spangate.agent
    async def agent(run):
        async def task():
            await asyncio.sleep(0)
            work(run)

        thread = threading.Thread(target=work, args=(run,))
        thread.start()
        loop = asyncio.get_running_loop()
        await asyncio.gather(task(), task(), asyncio.to_thread(work, run), loop.run_in_executor(None, work, run))
        thread.join()

    async def main():
        with spangate.context(user_id="u"):
            await asyncio.gather(*map(agent, range(3)))

    asyncio.run(main())
    assert_each_tool_is_under_its_run(stored, 5)


def test_a_daemon_thread_leaves_the_run_that_started_it_when_that_ends(ingested):
    jobs, seen = queue.Queue(), queue.Queue()

    def worker():
        while jobs.get():
            seen.put(spangate.current_trace_id())

    with spangate.agent("first") as run:
        threading.Thread(target=worker, daemon=True).start()
        jobs.put(True)
        assert seen.get() == run.trace_id
    jobs.put(True)
    assert seen.get() is None
    jobs.put(False)


def test_the_applications_own_context_variables_do_not_travel(ingested):
    variable = contextvars.ContextVar("theirs", default="unset")
    variable.set("set")
    with spangate.agent("run"), ThreadPoolExecutor() as executor:
        assert executor.submit(variable.get).result() == "unset"


def test_a_handoff_joins_a_run_from_anywhere(stored):
    with spangate.context(user_id="u", session_id="a b&é"), spangate.agent("run", arguments={"run": 1}):
        parent = spangate.handoff()
    assert parent.isascii()
    with spangate.context(parent=parent):
        work(1)
    assert_each_tool_is_under_its_run(stored, 1)
    assert stored.spans()[1].session_id == "a b&é"


def test_a_handoff_that_is_nonsense_starts_a_new_run(ingested):
    with spangate.context(parent="nonsense"):
        work(1)
    assert ingested.span().parent_span_id is None


SUBAGENTS = """
    import multiprocessing, subprocess, sys
    from concurrent.futures import ProcessPoolExecutor
    import spangate

    @spangate.tool
    def work(run):
        return run

    @spangate.agent
    def agent(run, processes, pool):
        process = processes.Process(target=work, args=(run,))
        process.start()
        process.join()
        pool.map(work, [run, run])
        with ProcessPoolExecutor(1, processes) as executor:
            executor.submit(work, run).result()
        program = f"import spangate.auto, spangate; spangate.tool(lambda: {run})()"
        subprocess.run([sys.executable, "-c", program], check=True)

    if __name__ == "__main__":
        spangate.init(sys.argv[1], service=sys.argv[2])
        processes = multiprocessing.get_context(sys.argv[3])
        with processes.Pool(2) as pool, spangate.context(user_id="u"):
            agent(1, processes, pool)
            agent(2, processes, pool)
"""


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_subagents_in_other_processes(stored, tmp_path, method):
    result = run_program(tmp_path, SUBAGENTS, stored.api.url, stored.service, method)
    assert result.stderr == ""
    assert len(stored.traces()) == 2
    assert_each_tool_is_under_its_run(stored, 5)


@pytest.mark.parametrize("redactor", ["lambda text: text", "unknown_to_the_child"])
def test_a_child_that_cannot_be_given_the_redactor_records_no_content(sink, tmp_path, redactor):
    program = f"""
        import multiprocessing, sys
        import spangate

        @spangate.tool
        def work(text): ...

        if __name__ == "__main__":
            def unknown_to_the_child(text):
                return text

            spangate.init(sys.argv[1], redact={redactor})
            process = multiprocessing.get_context("spawn").Process(target=work, args=("private",))
            process.start()
            process.join()
    """
    run_program(tmp_path, program, sink.url)
    assert sink.names == ["execute_tool work"]
    assert b"private" not in sink.wire


def test_after_fork_the_child_exports_and_nothing_is_counted_twice(sink, tmp_path):
    program = """
        import os, sys
        import spangate.auto, spangate

        def step(name):
            with spangate.tool(name):
                pass

        step("sent")
        assert spangate.flush()
        step("queued")
        for name in ("first", "second"):
            if os.fork() == 0:
                step(name)
                sys.exit()
            os.wait()
        step("last")
    """
    run_program(tmp_path, program, SPANGATE_URL=sink.url)
    assert sink.names == [f"execute_tool {name}" for name in ("first", "last", "queued", "second", "sent")]
    assert len({span.proto.span_id for span in sink.spans}) == 5


def test_a_subprocess_follows_its_parents_choices_over_the_environment(sink, tmp_path):
    program = """
        import subprocess, sys, spangate
        spangate.init(sys.argv[1], capture_content=False)
        with spangate.agent("parent"):
            subprocess.run([sys.executable, "-c", "import spangate.auto; spangate.tool(lambda x: x)('private')"])
    """
    run_program(tmp_path, program, sink.url, SPANGATE_CAPTURE_CONTENT="true", SPANGATE_URL=sink.url + "/other")
    assert ({request.path for request in sink.accepted}, len(sink.spans)) == ({"/v1/traces"}, 2)
    assert b"private" not in sink.wire


def test_a_pools_many_small_tasks_share_requests(sink, tmp_path):
    program = """
        import multiprocessing, spangate.auto, spangate

        @spangate.tool
        def work(number): ...

        with multiprocessing.get_context("fork").Pool(2) as pool:
            pool.map(work, range(500))
        assert spangate.flush(60)
    """
    run_program(tmp_path, program, SPANGATE_URL=sink.url)
    assert len({span.proto.span_id for span in sink.spans}) == 500 > 5 * len(sink.accepted)
