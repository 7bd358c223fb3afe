"""Changes made behind Terraform's back, as a person in the console would make them."""

import json
from typing import Any

from lab.emulator import Emulator

ADMIN = json.dumps(
    {"Version": "2012-10-17", "Statement": [{"Effect": "Allow", "Action": "*", "Resource": "*"}]}
)


def group(cloud: Emulator, name: str) -> dict[str, Any]:
    filters = [{"Name": "group-name", "Values": [name]}]
    (found,) = cloud.client("ec2").describe_security_groups(Filters=filters)["SecurityGroups"]
    return found


def open_ports(cloud: Emulator, name: str) -> list[int]:
    return sorted(rule["FromPort"] for rule in group(cloud, name)["IpPermissions"])


def open_port(cloud: Emulator, name: str, port: int = 22, cidr: str = "0.0.0.0/0") -> None:
    rule = {"IpProtocol": "tcp", "FromPort": port, "ToPort": port, "IpRanges": [{"CidrIp": cidr}]}
    cloud.client("ec2").authorize_security_group_ingress(
        GroupId=group(cloud, name)["GroupId"], IpPermissions=[rule]
    )


def tag_group(cloud: Emulator, name: str, key: str, value: str) -> None:
    cloud.client("ec2").create_tags(
        Resources=[group(cloud, name)["GroupId"]], Tags=[{"Key": key, "Value": value}]
    )


def instance(cloud: Emulator, name: str) -> dict[str, Any]:
    filters = [{"Name": "tag:Name", "Values": [name]}]
    (found,) = cloud.client("ec2").describe_instances(Filters=filters)["Reservations"]
    return found["Instances"][0]


def resize(cloud: Emulator, name: str, size: str) -> None:
    cloud.client("ec2").modify_instance_attribute(
        InstanceId=instance(cloud, name)["InstanceId"], InstanceType={"Value": size}
    )


def grant_everything(cloud: Emulator, role: str, name: str = "debug") -> None:
    cloud.client("iam").put_role_policy(RoleName=role, PolicyName=name, PolicyDocument=ADMIN)


def keep_logs(cloud: Emulator, name: str, days: int) -> None:
    cloud.client("logs").put_retention_policy(logGroupName=name, retentionInDays=days)


def set_secret(cloud: Emulator, name: str, value: str) -> None:
    cloud.client("ssm").put_parameter(Name=name, Value=value, Type="SecureString", Overwrite=True)
