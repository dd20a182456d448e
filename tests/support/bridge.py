"""ClickHouse's HTTP interface over the embedded engine, so that the server path can be tested with no server.

It also stands in for a cluster of one node, named `one`. The distributed tables are real. There is no Keeper, so
`ON CLUSTER` and `Replicated` are checked by the engine's parser and then taken out.
"""

import email
import re
import sys
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import chdb
from clickhouse_connect.driver._backend.chdb_backend import CHDB_TRANSPORT_SETTINGS

CONFIG = """<clickhouse><tcp_port>9</tcp_port><remote_servers>
<one><shard><replica><host>127.0.0.1</host><port>9</port></replica></shard></one>
</remote_servers></clickhouse>"""


def fields_and_body(handler):
    fields = dict(parse_qsl(urlsplit(handler.path).query, keep_blank_values=True))
    body = handler.rfile.read(int(handler.headers["Content-Length"] or 0))
    if handler.headers["Transfer-Encoding"]:
        while size := int(handler.rfile.readline(), 16):
            body += handler.rfile.read(size + 2)[:-2]
        handler.rfile.readline()
    if "multipart" in (kind := handler.headers["Content-Type"] or ""):
        for part in email.message_from_bytes(f"Content-Type: {kind}\n\n".encode() + body).get_payload():
            fields[part.get_param("name", header="content-disposition")] = part.get_payload(decode=True).decode()
        body = b""
    return fields, body


def run(connection, in_force, fields, body):
    if "query" not in fields:
        query, _, body = body.partition(b"\n") if re.match(rb"INSERT[^\n]* FORMAT \w+\n", body) else (body, b"", b"")
        fields["query"] = query.decode()
    sql, database = fields.pop("query"), fields.pop("database", None)
    parameters = {name[6:]: fields.pop(name) for name in list(fields) if name.startswith("param_")}
    settings = [f"{name} = '{value}'" for name, value in fields.items() if name not in CHDB_TRANSPORT_SETTINGS]
    for statement in (database and f"USE {database}", settings and f"SET {', '.join(settings)}"):
        if statement and in_force.get(statement[:3]) != statement:
            connection.query(statement)
            in_force[statement[:3]] = statement
    if "ON CLUSTER" in sql:
        connection.query("EXPLAIN AST " + sql, params=parameters)
        sql = sql.replace(" ON CLUSTER 'one'", "").replace("ENGINE = Replicated", "ENGINE = ")
    output = re.search(r"\sFORMAT (\w+)\s*$", sql)
    if not body:
        return connection.query(sql, output[1] if output else "TabSeparated", params=parameters).bytes()
    with tempfile.NamedTemporaryFile() as file:
        file.write(body)
        file.flush()
        return connection.query(f"{sql[: output.start()]} FROM INFILE '{file.name}' FORMAT {output[1]}").bytes()


def main(folder, port):
    (folder / "config.xml").write_text(CONFIG)
    address = f"{folder / 'data'}?config-file={folder / 'config.xml'}"
    keep_open, connecting = chdb.connect(address), threading.Lock()

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def setup(self):
            super().setup()
            with connecting:
                self.engine, self.in_force = chdb.connect(address), {}

        def finish(self):
            with connecting:
                self.engine.close()

        def do_POST(self):
            try:
                status, reply = 200, run(self.engine, self.in_force, *fields_and_body(self))
            except Exception as error:
                status, reply = 500, str(error).encode()
            self.send_response(status)
            self.send_header("Content-Length", str(len(reply)))
            self.end_headers()
            self.wfile.write(reply)

        do_GET = do_POST

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", port), Handler) as server:
        print(server.server_port, flush=True)
        server.serve_forever()
    keep_open.close()


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
