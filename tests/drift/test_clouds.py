"""Knowledge for services that the emulator lacks, on plans written to the providers' schemas."""

import json

from lab.plans import resource


def told(stack):
    return [(f.address, f.changes[0].verdict, f.severity, f.summary) for f in stack.findings]


def azure_rule(name, port, source):
    return {
        "name": name,
        "access": "Allow",
        "direction": "Inbound",
        "protocol": "Tcp",
        "destination_port_range": port,
        "source_address_prefix": source,
    }


def test_an_azure_rule_beside_separate_rules(judged):
    group = {"id": "/subscriptions/1/nsg", "name": "web", "resource_group_name": "RG"}
    own = azure_rule("https", "443", "10.0.0.0/8")
    live = group | {"security_rule": [own, azure_rule("rdp", "3389", "*")]}
    stack = judged(
        resource("azurerm_network_security_group.web", group, live, live, sets=["name"]),
        resource(
            "azurerm_network_security_rule.https",
            own | {"network_security_group_name": "web", "resource_group_name": "rg"},
        ),
    )
    assert told(stack) == [
        ("azurerm_network_security_group.web", "unenforced", "critical", "opens tcp 3389 to *")
    ]


def test_a_google_firewall_opened_to_the_world(judged):
    old = {"allow": [{"protocol": "tcp", "ports": ["22"]}], "source_ranges": ["10.0.0.0/8"]}
    stack = judged(
        resource("google_compute_firewall.ssh", old, old | {"source_ranges": ["0.0.0.0/0"]})
    )
    assert told(stack) == [
        ("google_compute_firewall.ssh", "drift", "critical", "opens tcp 22 to 0.0.0.0/0")
    ]


def test_swapped_lambda_code_is_reported_though_no_plan_reverts_it(judged):
    old = {"function_name": "f", "code_sha256": "a", "last_modified": "1"}
    live = old | {"code_sha256": "b", "last_modified": "2"}
    (finding,) = judged(
        resource("aws_lambda_function.f", old, live, live, sets=["function_name"])
    ).findings
    assert [(c.path, c.verdict) for c in finding.changes] == [("code_sha256", "unenforced")]
    assert (finding.next_apply, finding.severity) == ("nothing", "high")


def test_a_database_made_public(judged):
    stack = judged(
        resource("aws_db_instance.d", {"publicly_accessible": False}, {"publicly_accessible": True})
    )
    assert [(f.category, f.severity) for f in stack.findings] == [("security", "critical")]


def test_kubernetes_replicas_and_controller_noise(judged):
    def deployment(replicas, version):
        return {"metadata": [{"resource_version": version}], "spec": [{"replicas": replicas}]}

    stack = judged(
        resource("kubernetes_deployment_v1.api", deployment("2", "1"), deployment("5", "9"))
    )
    assert [c.path for c in stack.findings[0].changes] == ["spec.0.replicas"]


def test_a_member_that_state_already_holds_is_in_no_known_stack(judged):
    rule = {"protocol": "tcp", "from_port": 22, "to_port": 22, "cidr_blocks": ["0.0.0.0/0"]}
    stack = judged(resource("aws_security_group.a", {"id": "sg-1", "ingress": [rule]}, sets=[]))
    assert stack.findings[0].summary == "opens tcp 22 to 0.0.0.0/0 (in no known stack)"


def test_a_rule_that_names_its_own_group_matches_self(judged):
    rule = {"protocol": "-1", "from_port": 0, "to_port": 0, "self": True}
    separate = {"security_group_id": "sg-1", "ip_protocol": "-1", "from_port": -1, "to_port": -1}
    stack = judged(
        resource("aws_security_group.a", {"id": "sg-1", "ingress": [rule]}, sets=[]),
        resource(
            "aws_vpc_security_group_ingress_rule.r",
            separate | {"referenced_security_group_id": "sg-1"},
        ),
    )
    assert stack.status == "clean"


def test_a_bucket_policy_opened_to_anyone(judged):
    statement = {"Effect": "Allow", "Action": "s3:GetObject", "Resource": "b/*", "Principal": "*"}
    live = {"id": "b", "bucket": "b", "policy": json.dumps({"Statement": [statement]})}
    stack = judged(resource("aws_s3_bucket.b", live | {"policy": ""}, live, live, sets=["bucket"]))
    assert told(stack) == [
        ("aws_s3_bucket.b", "unenforced", "critical", "grants s3:GetObject on b/* to anyone")
    ]


def test_users_extend_the_tables(judged, tmp_path):
    change = resource("acme_box.a", {"seen": "1"}, {"seen": "2"})
    assert judged(change).status == "drifted"
    (tmp_path / "undrift.toml").write_text('knowledge = ["acme.toml"]\n')
    (tmp_path / "acme.toml").write_text('[type.acme_box]\nnoise = { seen = "a heartbeat" }\n')
    assert [item.reason for item in judged(change).dropped] == ["a heartbeat"]


def test_masking_does_not_lower_severity(judged):
    rule = {"protocol": "tcp", "from_port": 22, "to_port": 22, "cidr_blocks": ["0.0.0.0/0"]}
    marked = {"before_sensitive": {"ingress": True}}
    stack = judged(resource("aws_security_group.a", {"ingress": []}, {"ingress": [rule]}, **marked))
    assert (stack.findings[0].severity, stack.findings[0].changes[0].sensitive) == (
        "critical",
        True,
    )


def test_a_replacement_that_the_code_forces_does_not_inflate_a_tag(judged):
    old = {"bucket": "a", "tags": {"team": "x"}}
    replaced = {"actions": ["delete", "create"], "replace_paths": [["bucket"]]}
    live, code = old | {"tags": {"team": "y"}}, old | {"bucket": "b"}
    (finding,) = judged(resource("aws_s3_bucket.a", old, live, code, **replaced)).findings
    assert (finding.severity, finding.next_apply) == ("low", "replace")
