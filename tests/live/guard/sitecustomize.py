"""On `PYTHONPATH`, this keeps a program to loopback, and says so if it tries another host."""

import sys


def refuse_other_hosts(event, args):
    if event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = args[0]
    elif event in ("socket.connect", "socket.sendto") and isinstance(args[1], tuple):
        host = args[1][0]
    else:
        return
    if host not in (None, "127.0.0.1", b"127.0.0.1", "::1", "localhost"):
        print(f"left loopback for {host}", file=sys.stderr)
        raise PermissionError(host)


sys.addaudithook(refuse_other_hosts)
