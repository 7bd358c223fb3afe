"""Reads what the S3 backend keeps beside a state, with the backend's own credentials."""

from collections.abc import Mapping
from typing import Any

from undrift.clouds.aws.access import Access, CloudError, aws_errors
from undrift.model.locks import Lock


class S3Backend:
    def __init__(self, config: Mapping[str, Any], workspace: str, env: Mapping[str, str]) -> None:
        self.config = config
        self.bucket: str = config["bucket"]
        prefix = config.get("workspace_key_prefix") or "env:"
        self.key: str = config["key"]
        if workspace != "default":
            self.key = f"{prefix}/{workspace}/{self.key}"
        self.table: str | None = config.get("dynamodb_table")
        self._access = _access(config, env)

    def client(self, service: str) -> Any:
        older = self.config.get("endpoint" if service == "s3" else "dynamodb_endpoint")
        endpoint = (self.config.get("endpoints") or {}).get(service) or older
        return self._access.client(service, endpoint=endpoint)

    def item(self, suffix: str = "") -> dict[str, Any]:
        """The lock table's row; with "-md5", the state's checksum."""
        key = {"LockID": {"S": f"{self.bucket}/{self.key}{suffix}"}}
        with aws_errors(f"reading the lock table {self.table}"):
            found = self.client("dynamodb").get_item(
                TableName=self.table, Key=key, ConsistentRead=True
            )
        return {name: value.get("S") for name, value in found.get("Item", {}).items()}

    def read(self, suffix: str = "", **version: str) -> bytes | None:
        try:
            with aws_errors(f"reading s3://{self.bucket}/{self.key}{suffix}"):
                found = self.client("s3").get_object(
                    Bucket=self.bucket, Key=self.key + suffix, **version
                )
                return bytes(found["Body"].read())
        except CloudError as error:
            if error.code == "NoSuchKey":
                return None
            raise

    def lock(self) -> Lock | None:
        info = self.item().get("Info") if self.table else None
        if info is None and self.config.get("use_lockfile"):
            info = self.read(".tflock")
        return None if info is None else Lock.parse(info)


def _access(config: Mapping[str, Any], env: Mapping[str, str]) -> Access:
    env = dict(env)
    if config.get("profile") or config.get("access_key"):
        env |= {
            "AWS_PROFILE": config.get("profile") or "",
            "AWS_ACCESS_KEY_ID": config.get("access_key") or "",
            "AWS_SECRET_ACCESS_KEY": config.get("secret_key") or "",
            "AWS_SESSION_TOKEN": config.get("token") or "",
        }
    if config.get("region"):
        env["AWS_REGION"] = config["region"]
    role = config.get("assume_role") or config
    role = role[0] if isinstance(role, list) else role
    if role.get("role_arn"):
        return Access(env).assume(role["role_arn"], external_id=role.get("external_id"))
    return Access(env)
