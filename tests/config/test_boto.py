from botocore.loaders import JSONFileLoader

from undrift.config.boto import boto_session


def test_sessions_share_the_service_models_but_not_who_or_where(monkeypatch):
    first = boto_session("a test", "one", "secret", region_name="eu-west-1")
    first_client = first.client("sqs")

    read = []
    monkeypatch.setattr(JSONFileLoader, "load_file", lambda _, path: read.append(path))
    second = boto_session("a test", "two", "secret", region_name="us-east-2")
    second_client = second.client("sqs")

    assert read == []
    assert [s.get_credentials().access_key for s in (first, second)] == ["one", "two"]
    assert [c.meta.region_name for c in (first_client, second_client)] == ["eu-west-1", "us-east-2"]
