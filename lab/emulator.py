"""moto on loopback, and an environment that can reach nothing else."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lab import tools
from undrift.config.boto import boto_session

REGION = "eu-west-1"
ACCOUNT = "123456789012"
_INHERITED = ("AWS_", "TF_", "TG_", "TERRAGRUNT_", "UNDRIFT_", "ARM_", "GOOGLE_", "GITHUB_", "CI_")


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def wait_for_port(port: int, process: subprocess.Popen[bytes], seconds: float = 90) -> None:
    deadline = time.monotonic() + seconds
    while process.poll() is None and time.monotonic() < deadline:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.05)
    raise RuntimeError(f"{process.args!r} did not listen on port {port}")


@dataclass(frozen=True)
class Emulator:
    url: str

    def access_key(self) -> str:
        return "lab"

    def variables(self) -> dict[str, str]:
        """What points the engines, providers and boto3 at the lab."""
        folders = [tools.program(name).parent for name in ("terraform", "tofu", "terragrunt")]
        path = [*map(str, folders), str(Path(sys.executable).parent), os.environ["PATH"]]
        return {
            "PATH": os.pathsep.join(path),
            "AWS_ENDPOINT_URL": self.url,
            # The provider puts the account id before this host's name, so it goes by proxy.
            "AWS_ENDPOINT_URL_S3_CONTROL": "http://s3control.test",
            "HTTP_PROXY": self.url,
            "NO_PROXY": "127.0.0.1,localhost",
            "AWS_ACCESS_KEY_ID": self.access_key(),
            "AWS_SECRET_ACCESS_KEY": "lab-secret-key",
            "AWS_REGION": REGION,
            "AWS_DEFAULT_REGION": REGION,
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
            "AWS_EC2_METADATA_DISABLED": "true",
            "CHECKPOINT_DISABLE": "1",
            "TF_CLI_CONFIG_FILE": str(tools.cli_config()),
        }

    def environment(self) -> dict[str, str]:
        """A whole environment, with nothing inherited that could reach a real account."""
        kept = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(_INHERITED) and not name.lower().endswith("_proxy")
        }
        return kept | self.variables()

    def client(self, service: str, region: str = REGION) -> Any:
        from botocore.config import Config

        session = boto_session("the lab", self.access_key(), "lab-secret-key", region_name=region)
        return session.client(service, endpoint_url=self.url, config=Config(proxies={}))


@contextmanager
def emulator() -> Iterator[Emulator]:
    port = free_port()
    process = subprocess.Popen(
        [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", str(port)],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env={k: v for k, v in os.environ.items() if not k.startswith(_INHERITED)}
        | {"MOTO_IAM_LOAD_MANAGED_POLICIES": "true"},
    )
    try:
        wait_for_port(port, process)
        yield Emulator(f"http://127.0.0.1:{port}")
    finally:
        process.kill()
        process.wait()
