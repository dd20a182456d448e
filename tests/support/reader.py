"""Runs queries from standard input on a data folder, with the rights and settings that deploy/ gives Grafana."""

import json
import os
import sys
import tempfile
from pathlib import Path
from xml.etree import ElementTree

import chdb

DEPLOY = Path(__file__).parents[2] / "deploy" / "clickhouse"


def main(folder):
    # The embedded engine has only a default user, so the reader takes that name, and needs no password.
    users = ElementTree.parse(DEPLOY / "users.xml").getroot()
    reader = users.find("users/reader")
    reader.tag = "default"
    reader.find("password").attrib.clear()
    users.find("users")[:] = [reader]
    ElementTree.SubElement(users.find("profiles"), "default")
    # It lacks the server option that this constraint needs.
    profile = users.find("profiles/reader")
    profile.remove(profile.find("constraints"))
    with tempfile.NamedTemporaryFile(suffix=".xml") as config:
        ElementTree.SubElement(users, "users_config").text = config.name
        config.write(ElementTree.tostring(users))
        config.flush()
        engine = chdb.connect(f"{folder}/clickhouse?config-file={config.name}")
        engine.query("USE spangate")
        for line in sys.stdin:
            try:
                print(json.dumps(json.loads(engine.query(json.loads(line), "JSON").bytes())), flush=True)
            except RuntimeError as error:
                print(json.dumps({"error": str(error)}), flush=True)
    os._exit(0)


if __name__ == "__main__":
    main(sys.argv[1])
