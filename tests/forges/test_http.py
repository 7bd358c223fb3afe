import logging
import time
import traceback

import pytest

from lab.loopback import Loopback
from undrift.services.http import ATTEMPTS, Client, ServiceError


@pytest.fixture
def server():
    with Loopback() as running:
        yield running


@pytest.fixture
def client(server):
    with Client("Service", server.url) as opened:
        yield opened


@pytest.mark.parametrize(
    ("method", "status", "sent", "retryable"),
    [
        ("GET", 500, ATTEMPTS, True),
        ("POST", 500, 1, True),
        ("POST", 429, ATTEMPTS, True),
        ("GET", 403, 1, False),
    ],
)
def test_retries_are_bounded_and_safe(server, client, method, status, sent, retryable):
    server.fail(status, 10)
    with pytest.raises(ServiceError) as raised:
        client.request(method)
    assert (len(server.requests), raised.value.retryable) == (sent, retryable)


def test_a_short_rate_limit_is_waited_out(server, client):
    server.fail(403, headers={"Retry-After": "0.3"})
    started = time.monotonic()
    assert client.request("POST").text == "ok"
    assert time.monotonic() - started >= 0.3


def test_a_long_rate_limit_is_left_for_later(server, client):
    reset = str(int(time.time()) + 3000)
    server.fail(403, headers={"x-ratelimit-remaining": "0", "x-ratelimit-reset": reset})
    with pytest.raises(ServiceError, match="rate limit") as raised:
        client.request("GET")
    assert raised.value.retryable
    assert raised.value.wait > 2900


def test_redirects_stay_on_the_origin(server, client):
    server.fail(307, headers={"Location": "/renamed"})
    assert client.request("POST").url.path == "/renamed"
    with Loopback() as other:
        server.fail(307, headers={"Location": other.url})
        with pytest.raises(ServiceError, match="redirect"):
            client.request("GET")
        assert not other.requests


def test_secrets_reach_no_message_or_log(server, caplog):
    caplog.set_level(logging.DEBUG)
    url, token = f"{server.url}/hook/s3cret-path?sig=s3cret-query", "s3cret-token"
    server.fail(500, 10, body=f"no {url}, no s3cret-path, no {token}")
    with (
        Client("Chat", url, secrets=[token], secret_url=True) as client,
        pytest.raises(ServiceError) as raised,
    ):
        client.request("POST", repeatable=True)
    assert server.requests[-1].query == {"sig": "s3cret-query"}
    assert "s3cret" not in "".join(traceback.format_exception(raised.value)) + caplog.text
