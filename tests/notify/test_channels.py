import re

import pytest

from lab.channels import PagerDuty, Slack, Teams, Webhook
from lab.forges import GitHub, GitLab
from lab.plans import resource
from undrift.workflows.controls import ack

pytestmark = pytest.mark.lab

HOSTILE = "<!channel> @all\n```\n/close\n::error::boom\n<script>alert(1)</script> [a](http://b)"


@pytest.fixture(params=[GitHub, GitLab])
def forge(request, team, tmp_path_factory):
    return team.add(request.param(tmp_path_factory.mktemp("forge")), '[[notify]]\nkind = "issue"')


def test_an_issue_opens_follows_and_closes(team, forge):
    (finding,) = team.scan(team.scaled()).findings
    team.news()
    team.scan(team.scaled(20))
    team.news()
    ack(finding.id, until="2h", reason="a sale")
    team.news()
    (issue,) = forge.issues()
    assert (issue.state, issue.labels, len(issue.comments)) == ("open", ["drift"], 2)
    assert "+ cloud 20" in issue.body
    assert "a sale" in issue.body
    team.scan(team.scaled(4))
    team.news()
    assert [issue.state for issue in forge.issues()] == ["closed"]


def test_a_lost_answer_opens_no_second_issue(team, forge):
    forge.fail(502, method="POST", after_acting=True)
    forge.fail(503, 4)
    team.scan(team.scaled())
    assert (team.statuses(), team.statuses()) == (["queued"], ["sent"])
    assert [issue.comments for issue in forge.issues()] == [[]]


def test_hostile_text_stays_text(team, forge):
    slack, teams, hook = (team.add(kind()) for kind in (Slack, Teams, Webhook))
    pager = team.add(PagerDuty(), 'severity = "low"')
    for value in (HOSTILE, HOSTILE.replace("\n", " ")):
        tags = {"tags": {"team": value, "<!here> `@all`": value}}
        team.scan(resource('aws_sqs_queue.q["@all <!here>"]', {"tags": {"team": "ours"}}, tags))
        for delivery in team.notify():
            assert delivery.status == "sent"
            assert not re.search(r"(?m)^\s*::", delivery.text)
    for service in (slack, teams, hook, pager):
        assert ["alert(1)" in text for text in service.texts] == [True, True]
    assert slack.mentions == []
    assert [(text.count("```"), "<script>" in text) for text in slack.texts] == [(2, False)] * 2
    assert teams.markdown == ["undrift: 1 new", "undrift: 1 changed"]
    (issue,) = forge.issues()
    assert (issue.state, "@all" in issue.title) == ("open", False)
    for text in (issue.body, *issue.comments):
        prose = re.sub(r"(?ms)^(`{3,}).*?^\1`*$", "", text)
        assert "@all" in text
        assert not re.search("@all|<!channel|<script|/close|::error", prose)


def test_500_findings_make_one_message_everywhere(team, tmp_path_factory):
    services = [team.add(kind()) for kind in (Slack, Teams, Webhook, PagerDuty)]
    forge = team.add(GitHub(tmp_path_factory.mktemp("forge")), '[[notify]]\nkind = "issue"')
    names = [f's["{number}{"&<漢" * 40}"]' for number in range(499)]
    team.scan(team.opened(), *(team.scaled(name=name) for name in names))
    assert team.news() == ["500 new"] * 5
    for service in services:
        (text,) = service.texts
        assert "0.0.0.0/0" in text
    data = services[2].payloads[0]["data"]
    assert len(data["items"]) + data["omitted"] == 500
    (issue,) = forge.issues()
    assert "more. See them all" in issue.body

    pager = services[3]
    team.scan(team.opened())
    team.news()
    assert (pager.actions, issue.state) == (["trigger"], "open")
    team.scan(team.scaled(4))
    team.news()
    assert (pager.pages, pager.open, issue.state) == (1, {}, "closed")


def test_one_huge_finding_fits(team):
    services = [team.add(kind(), 'severity = "low"') for kind in (Slack, Teams, Webhook, PagerDuty)]
    tags = {f"tag{number}": "&😀 " * 300 for number in range(50)}
    team.scan(resource("aws_sqs_queue.q", {"tags": dict.fromkeys(tags, "x")}, {"tags": tags}))
    assert team.news() == ["1 new"] * 4
    for service in services:
        assert "undrift adopt" in service.texts[0]
