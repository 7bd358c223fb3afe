"""Applies a small repository to an emulated AWS, changes things behind its back, and scans."""

import argparse
import json
import os
import secrets
import shutil
import subprocess
import sys
import tempfile
import textwrap
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from lab import meddle
from lab.channels import Slack
from lab.cloudtrail import recorded
from lab.emulator import ACCOUNT, REGION, Emulator, emulator
from lab.sandbox import Sandbox

ESTATE = Path(__file__).parent / "estate"
TO_TRY = """\
  undrift scan --verbose            # what was dropped as noise, and why
  undrift show                      # each finding's decision, and the rule behind it
  undrift heal aws_security_group.db            # then again with --apply
  undrift heal aws_instance.worker --apply      # refused until it is approved
  undrift adopt aws_instance.worker             # or keep it: a diff that a plan proves
  undrift unmanaged                             # what is in the account and in no state
  undrift history
  undrift scan --plain              # the same findings, without the relay
  terraform -chdir=envs/network init && terraform -chdir=envs/network plan   # "No changes"
"""


def say(text: str) -> None:
    print(f"\n== {text}", flush=True)


def undrift(box: Sandbox, *words: str) -> int:
    print("$ undrift", *words, flush=True)
    return subprocess.call([sys.executable, "-m", "undrift", *words], cwd=box.root, env=box.env)


def build(box: Sandbox) -> None:
    shutil.copytree(ESTATE, box.root, dirs_exist_ok=True)
    box.commit("Describe the infrastructure")
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(box.apply, ("envs/prod", "envs/network", "envs/staging")))


def overnight(cloud: Emulator) -> None:
    print("- opens SSH on the database's security group")
    meddle.open_port(cloud, "db")
    print("- gives the API's role an inline policy that allows everything")
    meddle.grant_everything(cloud, "api-prod")
    print("- enlarges the worker")
    meddle.resize(cloud, "worker", "m5.8xlarge")
    print("- sets a new database password")
    meddle.set_secret(cloud, "/prod/db/password", "typed-by-hand-at-night-2")
    print("- deletes the alerts topic")
    cloud.client("sns").delete_topic(TopicArn=f"arn:aws:sns:{REGION}:{ACCOUNT}:alerts")


def serve(box: Sandbox, port: int) -> None:
    token = secrets.token_urlsafe(24)
    box.env["UNDRIFT_TOKEN"] = token
    box.undrift("unmanaged")  # For the coverage figure.
    say(f"The dashboard, until Ctrl-C: open http://127.0.0.1:{port}/ and sign in with {token}")
    print("$ undrift serve --port", port, flush=True)
    command = [sys.executable, "-m", "undrift", "serve", "--port", str(port)]
    with subprocess.Popen(command, cwd=box.root, env=box.env) as server:
        try:
            if server.wait():
                sys.exit("The server failed. If the port is taken, choose another with --port.")
        except KeyboardInterrupt:
            server.terminate()
            server.wait()  # It must end before its folder and the emulator go.


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev demo", description=__doc__)
    parser.add_argument("--no-shell", action="store_true", help="end after the scan")
    parser.add_argument("--serve", action="store_true", help="end in the dashboard, not a shell")
    parser.add_argument("--port", type=int, default=8080, help="for --serve (default: 8080)")
    options = parser.parse_args()
    with (
        emulator() as moto,
        recorded(moto) as cloud,
        Slack() as slack,
        tempfile.TemporaryDirectory(prefix="undrift-demo-") as folder,
    ):
        say("Applying three stacks to an emulated AWS account on this machine")
        box = Sandbox(cloud, Path(folder))
        box.env |= slack.env
        box.write({"undrift.toml": f'[[audit]]\nkind = "cloudtrail"\n\n{slack.settings}'})
        build(box)
        say("Straight after the apply there is nothing to report")
        if undrift(box, "scan") != 0:
            sys.exit("The demo expected a clean scan.")
        say("Overnight, dana@example.com, in the console,")
        overnight(cloud.as_person("dana@example.com"))
        say("The next scan")
        if undrift(box, "scan") != 2:
            sys.exit("The demo expected findings.")
        say("undrift run posts one message to Slack, here a stand-in. It reads")
        sent = box.undrift("run", "--dry-run", "--format", "json").stdout
        print(textwrap.indent(json.loads(sent)["deliveries"][0]["text"], "  | "))
        if options.serve:
            serve(box, options.port)
            return
        if options.no_shell or not sys.stdin.isatty():
            say("To keep playing, run ./dev demo in a terminal: it ends in a shell, to try")
            print(TO_TRY)
            return
        say("Keep playing: this shell is in that repository, and reaches only the emulator. Try")
        print(TO_TRY + "\nType exit to stop the emulator and remove the folder.")
        subprocess.call([os.environ.get("SHELL", "sh")], cwd=box.root, env=box.env)


if __name__ == "__main__":
    main()
