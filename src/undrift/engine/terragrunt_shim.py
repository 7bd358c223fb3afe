"""Stands in for the engine under Terragrunt: hands each call to undrift, and acts on its reply.

Run as a script, with the socket's path before the engine's arguments.
"""

import json
import os
import socket
import sys


def main() -> int:
    address, *args = sys.argv[1:]
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(address)
        call = {"args": args, "folder": os.getcwd(), "env": dict(os.environ)}
        connection.sendall(json.dumps(call).encode() + b"\n")
        reply = json.loads(connection.makefile("rb").read() or '{"status": 1}')
    if program := reply.get("become"):
        os.execv(program, [program, *args])
    sys.stdout.write(reply.get("stdout", ""))
    return int(reply["status"])


if __name__ == "__main__":
    sys.exit(main())
