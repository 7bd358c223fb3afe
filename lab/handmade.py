"""Resources made by hand, as someone in the console would, of many types."""

import io
import json
import zipfile

from lab.emulator import ACCOUNT, REGION, Emulator

_ALLOW = {"Effect": "Allow", "Action": "s3:GetObject", "Resource": "*"}
POLICY = json.dumps({"Version": "2012-10-17", "Statement": [_ALLOW]})
_ASSUME = {
    "Effect": "Allow",
    "Action": "sts:AssumeRole",
    "Principal": {"Service": "lambda.amazonaws.com"},
}
TRUST = json.dumps({"Version": "2012-10-17", "Statement": [_ASSUME]})


def make_one_of_each(cloud: Emulator, name: str = "by-hand") -> set[tuple[str, str]]:
    """(type, the id that Terraform imports) of all it made. None is another's child."""
    made = _network(cloud, name) | _identity(cloud, name) | _services(cloud, name)
    return set(made.items())


def _network(cloud: Emulator, name: str) -> dict[str, str]:
    ec2 = cloud.client("ec2")
    zone = f"{REGION}a"
    vpc = ec2.create_vpc(CidrBlock="10.99.0.0/16")["Vpc"]["VpcId"]
    created = ec2.create_subnet(VpcId=vpc, CidrBlock="10.99.1.0/24", AvailabilityZone=zone)
    subnet = created["Subnet"]["SubnetId"]
    table = ec2.create_route_table(VpcId=vpc)["RouteTable"]["RouteTableId"]
    ec2.associate_route_table(RouteTableId=table, SubnetId=subnet)
    group = ec2.create_security_group(GroupName=name, Description=name, VpcId=vpc)
    gateway = ec2.create_internet_gateway()["InternetGateway"]
    template = ec2.create_launch_template(
        LaunchTemplateName=name, LaunchTemplateData={"InstanceType": "t3.micro"}
    )
    interface = ec2.create_network_interface(SubnetId=subnet)["NetworkInterface"]
    targets = cloud.client("elbv2").create_target_group(
        Name=name, Protocol="HTTP", Port=80, VpcId=vpc
    )
    return {
        "aws_vpc": vpc,
        "aws_subnet": subnet,
        "aws_route_table": table,
        "aws_route_table_association": f"{subnet}/{table}",
        "aws_security_group": group["GroupId"],
        "aws_internet_gateway": gateway["InternetGatewayId"],
        "aws_network_acl": ec2.create_network_acl(VpcId=vpc)["NetworkAcl"]["NetworkAclId"],
        "aws_network_interface": interface["NetworkInterfaceId"],
        "aws_eip": ec2.allocate_address(Domain="vpc")["AllocationId"],
        "aws_ebs_volume": ec2.create_volume(AvailabilityZone=zone, Size=1)["VolumeId"],
        "aws_key_pair": ec2.create_key_pair(KeyName=name, KeyType="ed25519")["KeyName"],
        "aws_launch_template": template["LaunchTemplate"]["LaunchTemplateId"],
        "aws_lb_target_group": targets["TargetGroups"][0]["TargetGroupArn"],
    }


def _identity(cloud: Emulator, name: str) -> dict[str, str]:
    iam, kms = cloud.client("iam"), cloud.client("kms")
    iam.create_role(RoleName=name, AssumeRolePolicyDocument=TRUST)
    iam.create_user(UserName=name)
    iam.create_group(GroupName=name)
    iam.create_instance_profile(InstanceProfileName=name)
    iam.put_user_policy(UserName=name, PolicyName="inline", PolicyDocument=POLICY)
    policy = iam.create_policy(PolicyName=name, PolicyDocument=POLICY)["Policy"]["Arn"]
    iam.attach_group_policy(GroupName=name, PolicyArn=policy)
    key = kms.create_key()["KeyMetadata"]["KeyId"]
    kms.create_alias(AliasName=f"alias/{name}", TargetKeyId=key)
    secret = cloud.client("secretsmanager").create_secret(Name=name, SecretString="hush-hush")
    return {
        "aws_iam_role": name,
        "aws_iam_user": name,
        "aws_iam_group": name,
        "aws_iam_instance_profile": name,
        "aws_iam_user_policy": f"{name}:inline",
        "aws_iam_policy": policy,
        "aws_iam_group_policy_attachment": f"{name}/{policy}",
        "aws_iam_access_key": iam.create_access_key(UserName=name)["AccessKey"]["AccessKeyId"],
        "aws_kms_key": key,
        "aws_kms_alias": f"alias/{name}",
        "aws_secretsmanager_secret": secret["ARN"],
    }


def _services(cloud: Emulator, name: str) -> dict[str, str]:
    client = cloud.client
    client("s3").create_bucket(
        Bucket=name, CreateBucketConfiguration={"LocationConstraint": REGION}
    )
    client("dynamodb").create_table(
        TableName=name,
        KeySchema=[{"AttributeName": "id", "KeyType": "HASH"}],
        AttributeDefinitions=[{"AttributeName": "id", "AttributeType": "S"}],
        BillingMode="PAY_PER_REQUEST",
    )
    code = io.BytesIO()
    with zipfile.ZipFile(code, "w") as archive:
        archive.writestr("main.py", "")
    client("lambda").create_function(
        FunctionName=name,
        Runtime="python3.12",
        Handler="main.handle",
        Role=f"arn:aws:iam::{ACCOUNT}:role/{name}",
        Code={"ZipFile": code.getvalue()},
        Environment={"Variables": {"PASSWORD": "hush-hush"}},
    )
    client("ecr").create_repository(repositoryName=name)
    client("ecs").create_cluster(clusterName=name)
    client("logs").create_log_group(logGroupName=name)
    client("ssm").put_parameter(Name=f"/{name}", Value="hush-hush", Type="String")
    client("events").put_rule(Name=name, ScheduleExpression="rate(1 day)")
    topic = client("sns").create_topic(Name=name, Tags=[{"Key": "Team", "Value": "night"}])
    route53, domain = client("route53"), f"{name}.example"
    created = route53.create_hosted_zone(Name=domain, CallerReference=name)
    zone = created["HostedZone"]["Id"].rpartition("/")[2]
    record = {
        "Name": f"www.{domain}",
        "Type": "A",
        "TTL": 60,
        "ResourceRecords": [{"Value": "192.0.2.1"}],
    }
    change = {"Action": "CREATE", "ResourceRecordSet": record}
    route53.change_resource_record_sets(HostedZoneId=zone, ChangeBatch={"Changes": [change]})
    return {
        "aws_s3_bucket": name,
        "aws_dynamodb_table": name,
        "aws_lambda_function": name,
        "aws_ecr_repository": name,
        "aws_ecs_cluster": name,
        "aws_cloudwatch_log_group": name,
        "aws_ssm_parameter": f"/{name}",
        "aws_cloudwatch_event_rule": f"default/{name}",
        "aws_sns_topic": topic["TopicArn"],
        "aws_sqs_queue": client("sqs").create_queue(QueueName=name)["QueueUrl"],
        "aws_route53_zone": zone,
        "aws_route53_record": f"{zone}_www.{domain}_A",
        "aws_api_gateway_rest_api": client("apigateway").create_rest_api(name=name)["id"],
    }
