"""The resource schemas of the real providers, dumped once for each version."""

import json
import os
import subprocess
import tempfile
from functools import cache
from pathlib import Path
from typing import Any

from filelock import FileLock

from lab import tools

BUILT_IN = "terraform"


@cache
def resources(provider: str) -> dict[str, Any]:
    """Resource type → its block, as `providers schema -json` prints it."""
    version = tools.PROGRAMS["terraform"][1] if provider == BUILT_IN else tools.PROVIDERS[provider]
    file = tools.HOME / "schemas" / f"{provider}-{version}.json"
    file.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(file.with_suffix(".lock")):
        if not file.exists():
            partial = file.with_suffix(".partial")
            partial.write_text(json.dumps(_dump(provider, version)))
            partial.replace(file)
    return json.loads(file.read_bytes())


def _dump(provider: str, version: str) -> dict[str, Any]:
    if provider == BUILT_IN:
        source = {"source": "terraform.io/builtin/terraform"}
    else:
        tools.provider(provider)
        source = {"source": f"hashicorp/{provider}", "version": version}
    with tempfile.TemporaryDirectory() as folder:
        code = {"terraform": {"required_providers": {provider: source}}}
        Path(folder, "main.tf.json").write_text(json.dumps(code))
        _terraform(folder, "init", "-input=false")
        # Printing a schema configures no provider, so it needs no credentials and no cloud.
        output = _terraform(folder, "providers", "schema", "-json")
    (schema,) = json.loads(output)["provider_schemas"].values()
    return {name: entry["block"] for name, entry in schema["resource_schemas"].items()}


def _terraform(folder: str, *arguments: str) -> str:
    env = {
        "PATH": os.environ.get("PATH", ""),
        "HOME": folder,
        "CHECKPOINT_DISABLE": "1",
        "TF_CLI_CONFIG_FILE": str(tools.cli_config()),
    }
    command = [tools.program("terraform"), *arguments]
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"terraform {arguments[0]} failed:\n{done.stderr}")
    return done.stdout
