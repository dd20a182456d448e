"""Import, export, backup and restore, and data that earlier versions wrote."""

import gzip
import json
import shutil
import tarfile

import pytest

import spangate
from spangate._delivery.spool import Spool
from spangate.models import ExportQuery
from spangate_collector.ingest import otlp
from spangate_collector.store import scan
from spangate_collector.transfer import backup, export
from tests.support import local as in_process
from tests.support.otlp import SECOND, call, event, logs, request, send, send_logs, span
from tests.support.processes import ROOT, Server, spangate_command


def lines(requests):
    return b"\n".join(otlp.encode(one, otlp.JSON) for one in requests)


FORMS = {
    "lines.jsonl": lambda requests: b"\n" + lines(requests).replace(b"\n", b"\r\n\r\n"),
    "marked.json": lambda requests: lines(requests).decode().encode("utf-8-sig"),
    "wide.txt": lambda requests: lines(requests).decode().encode("utf-16"),
    "indented.json": lambda requests: json.dumps(
        [json.loads(line) for line in lines(requests).splitlines()], indent=2
    ).encode(),
    "lines.JSONL.GZ": lambda requests: gzip.compress(lines(requests)),
    "whole.pb": lambda requests: b"".join(one.SerializeToString() for one in requests),
    "framed.binpb": lambda requests: b"".join(one.ByteSize().to_bytes(4) + one.SerializeToString() for one in requests),
}


def test_import_reads_files_as_they_are_saved(collector, stored, tmp_path):
    for name, save in FORMS.items():
        (tmp_path / name).write_bytes(save([request(stored.service, call(ask="Café")) for _ in range(2)]))
    result = spangate_command("import", *(tmp_path / name for name in FORMS), SPANGATE_URL=collector.url)
    assert result.stdout == f"Imported {2 * len(FORMS)} spans and 0 log records.\n"
    assert [trace.input_preview for trace in stored.traces()] == ["Café"] * 2 * len(FORMS)


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b'{"data": []}', "has no resourceSpans"),
        (b'{"resourceSpans": []}\n{"resourceSpans": [', "line 2"),
        (b"name,cost\na,1", "it starts with 'name,cost"),
        (b"\x00\x00\x00\x09cut", "neither OTLP JSON nor OTLP protobuf"),
        (b"", "is empty"),
    ],
)
def test_import_names_what_is_wrong(collector, tmp_path, content, reason):
    (tmp_path / "file").write_bytes(content)
    result = spangate_command("import", tmp_path / "file", SPANGATE_URL=collector.url)
    assert (result.returncode, reason in result.stderr) == (2, True), result.stderr


def test_import_splits_a_large_file_and_reports_what_was_rejected(collector, stored, tmp_path):
    spans = [span(start=0), *(span() for _ in range(9000))]
    (tmp_path / "large.pb").write_bytes(request(stored.service, *spans).SerializeToString())
    result = spangate_command("import", tmp_path / "large.pb", SPANGATE_URL=collector.url)
    assert (result.returncode, "Rejected 1: times must be" in result.stdout, stored.totals().spans) == (1, True, 9000)


def test_our_own_spans_survive_export_and_import_and_no_file_is_overwritten(collector, stored, tmp_path):
    with spangate.context(session_id="s", tags=["t"]), spangate.agent("run", arguments={"a": [1.0]}) as run:
        spangate.retrieval(lambda query: ["doc"])("why")
        run.set_result('"quoted"')
    before, file = stored.traces(), tmp_path / "out.jsonl.zst"
    export = ("export", file, "--service", stored.service, "--url", collector.url)
    assert spangate_command(*export).stdout.startswith("Exported 2 spans")
    assert (file.stat().st_mode & 0o077, "already exists" in spangate_command(*export).stderr) == (0, True)
    with Server(tmp_path / "store") as other:
        spangate_command("import", file, SPANGATE_URL=other.url)
        assert [other.client.trace(run.trace_id)] == before


def test_a_backup_moves_everything_from_embedded_to_a_server(tmp_path, database_url):
    def everything(client):
        return client.usage(group_by="day"), [client.trace(trace.trace_id) for trace in client.traces().traces]

    file, one = tmp_path / "backup.zip", call(start=1_700_000_000 * SECOND)
    with Server(tmp_path / "store") as old:
        send(old.url, "shop", one, *(call({"spangate.result.id": "r"}, ask=str(number)) for number in range(3)))
        send_logs(old.url, "shop", event("gen_ai.evaluation.result", one, {"gen_ai.evaluation.name": "fine"}))
        assert spangate_command("backup", file, SPANGATE_URL=old.url).returncode == 0
        before = everything(old.client)
    damaged = bytearray(file.read_bytes())
    damaged[len(damaged) // 2] ^= 1
    with Server(database_url) as new:
        for name, content in (("cut.zip", damaged[:-99]), ("flipped.zip", damaged)):
            (tmp_path / name).write_bytes(content)
            assert spangate_command("restore", tmp_path / name, SPANGATE_URL=new.url).returncode == 2
        assert new.client.usage().totals.spans == 0
        for _ in range(2):
            assert spangate_command("restore", file, SPANGATE_URL=new.url).stdout == "Restored 4 spans.\n"
            assert everything(new.client) == before


@pytest.mark.any_store
def test_pages_cover_a_table_exactly_once(local, monkeypatch):
    monkeypatch.setattr(scan, "_PAGE_BYTES", 300)
    spans = [call(ask=str(number), start=(1_700_000_000 + number % 3 * 86_400) * SECOND) for number in range(30)]
    for _ in range(2):
        in_process.post(local, *spans)
        in_process.post_request(local, logs("shop", *(event("gen_ai.x", one) for one in spans)))
    for table in ("spans", "events", "contents"):
        cursor, sizes = None, []
        while cursor != "":
            page, cursor = backup.read_page(local.database, table, cursor or "")
            sizes += [backup.write_page(local.database, local.writer, table, page)] if page else []
        assert (sum(sizes), len(sizes) > 3, in_process.count(local, f"{table} FINAL")) == (30, True, 30), table


def holds(found, expected):
    """Later versions may add fields, but not change one."""
    if isinstance(expected, dict):
        return all(holds(found[key], value) for key, value in expected.items())
    if isinstance(expected, list):
        return len(found) == len(expected) and all(map(holds, found, expected))
    return found == expected


@pytest.mark.parametrize(
    "archive", sorted((ROOT / "tests" / "fixtures").glob("formats-*.tar.xz")), ids=lambda path: path.name
)
def test_data_from_every_earlier_format_opens_whole(archive, tmp_path):
    """Each archive has a data folder, what the API then said about it, a spool and perhaps a backup."""
    with tarfile.open(archive) as tar:
        tar.extractall(tmp_path / "old", filter="data")
    expected = json.loads((tmp_path / "old" / "expected.json").read_text())
    with Server(tmp_path / "old" / "store") as server:
        for backup_file in (tmp_path / "old").glob("*.zip"):
            assert spangate_command("restore", backup_file, SPANGATE_URL=server.url).returncode == 0
        assert holds(server.client.usage(group_by="model").model_dump(mode="json"), expected["usage"])
        for trace in expected["traces"]:
            assert holds(server.client.trace(trace["trace_id"]).model_dump(mode="json"), trace)
        assert {span.scope for span in server.client.trace(expected["traces"][-1]["trace_id"]).spans} == {"spangate"}
        exported = spangate_command("export", tmp_path / "out.jsonl", "--json", SPANGATE_URL=server.url)
        assert json.loads(exported.stdout)["spans"] == expected["usage"]["totals"]["spans"]
        assert server.client.reprice().calls == expected["usage"]["totals"]["model_calls"]

        shutil.copytree(tmp_path / "old" / "spool", Spool(tmp_path / "spool", server.url, None).folder)
        spangate.init(server.url)
        assert spangate.flush(30)
        assert server.client.traces(service="spooled").traces[0].output_preview == "shipped"


def test_export_reads_content_a_little_at_a_time_and_follows_response_ids(local, monkeypatch):
    monkeypatch.setattr(export, "_CONTENT_BYTES", 2500)
    top = span()
    calls = [call({"gen_ai.response.id": str(number)}, ask=str(number) * 1000, parent=top) for number in range(9)]
    in_process.post(local, *calls, call())
    about = [event("gen_ai.evaluation.result", None, {"gen_ai.response.id": name}) for name in ("3", "other")]
    in_process.post_request(local, logs("judge", *about))
    *spans, events = export.export_lines(local.database, ExportQuery(trace_id=top.trace_id.hex()))
    assert ([line.count(b'"spanId"') for line in spans], events.count(b'"eventName"')) == ([3, 3, 3], 1)
