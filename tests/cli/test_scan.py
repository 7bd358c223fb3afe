import json
import subprocess
import sys

import jsonschema
import pytest

import undrift
from lab.plans import plan, resource

DRIFTED = plan(
    resource("aws_instance.web", {"instance_type": "m5.large"}, {"instance_type": "m5.metal"})
)
CLEAN = plan(resource("aws_instance.web", {"instance_type": "m5.large"}))


def test_exit_status_follows_findings_and_fail_on(cli):
    assert cli("scan", "--plan", "-", stdin=CLEAN)[0] == 0
    assert cli("scan", "--plan", "-", stdin=DRIFTED)[0] == 2
    assert cli("scan", "--plan", "-", "--fail-on", "MEDIUM", stdin=DRIFTED)[0] == 2
    assert cli("scan", "--plan", "-", "--fail-on", "high", stdin=DRIFTED)[0] == 0


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["scan", "--no-such-flag"], "No such option"),
        (["scna"], "No such command"),
        (["scan", "--format", "jsno"], 'Did you mean "json"?'),
        (["scan", "--jobs", "0"], "--jobs"),
        (["scan", "--plan", "absent.json"], "absent.json: cannot be read"),
        (["scan", "--plan", "-", "--output", "no/such/file"], "cannot be written"),
        (["scan", "nowhere"], "nowhere"),
    ],
)
def test_usage_errors_exit_1_not_2(cli, words, message):
    status, out, err = cli(*words)
    assert (status, out) == (1, "")
    assert message in err


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "is empty"),
        (DRIFTED[:-20], "is truncated"),
        (b'{"version": 4, "lineage": "a", "serial": 1, "resources": []}', "is a state file"),
        (b'{"format_version": "1.0", "values": {"root_module": {}}}', "is a state file"),
        (b'{"format_version": "1.0"}', "not a plan"),
        (plan(errored=True), "errored plan"),
        (plan(format_version="2.0"), "too new"),
        (plan(configuration={"root_module": {"resources": 3}}), "not laid out as a plan"),
        (b'{"@level":"info"}\n{"@level":"info"}\n', "log of `plan -json`"),
        (b'{"meta": {}, "encrypted_data": "x"}', "is encrypted"),
        (b"Terraform will perform the following actions", "is not a plan in JSON"),
        (b"[1]", "not laid out as a plan"),
        (b'{"configuration":' + b'{"a":' * 100_000, "nested more than"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_no_plan_is_refused_with_the_cause(data, cause):
    with pytest.raises(undrift.UndriftError, match=cause):
        undrift.scan_plan(data)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_a_plan_reads_as_any_shell_saves_it(encoding):
    saved = json.dumps(json.loads(DRIFTED), indent=1).replace("\n", "\r\n").encode(encoding)
    assert [f.summary for f in undrift.scan_plan(saved).findings] == ["m5.large → m5.metal"]


def test_json_is_valid_against_the_published_schema(cli, tmp_path):
    published = json.loads(cli("schema")[1])
    status, out, _ = cli("scan", "--plan", "-", "-f", "json", "-o", "r.json", stdin=DRIFTED)
    report = json.loads((tmp_path / "r.json").read_text())
    assert (status, out, report["stacks"][0]["status"]) == (2, "", "drifted")
    jsonschema.validate(report, published)
    report["stacks"][0]["status"] = "fine"
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(report, published)


def test_colour_only_where_it_is_wanted(cli):
    assert "\x1b[" not in cli("scan", "--plan", "-", stdin=DRIFTED)[1]
    assert "\x1b[" in cli("scan", "--plan", "-", stdin=DRIFTED, FORCE_COLOR="1")[1]
    assert (
        "\x1b[" not in cli("scan", "--plan", "-", stdin=DRIFTED, FORCE_COLOR="1", NO_COLOR="1")[1]
    )


def test_version_and_completion(cli):
    assert cli("--version")[:2] == (0, f"undrift {undrift.__version__}\n")
    words = {"_UNDRIFT_COMPLETE": "complete_bash", "COMP_WORDS": "undrift sca", "COMP_CWORD": "1"}
    assert cli(**words)[1].split() == ["scan"]


def test_help_loads_nothing_heavy():
    script = "import sys, undrift.cli; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"rich", "hpack", "msgspec", "asyncio", "sqlalchemy", "httpx"} & set(loaded)
