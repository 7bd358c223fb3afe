provider "aws" {
  region = "eu-west-1"
}

module "api" {
  source   = "../../modules/service"
  name     = "api-prod"
  log_days = 90
}

resource "aws_instance" "worker" {
  ami           = "ami-12c6146b"
  instance_type = "m5.xlarge"
  tags          = { Name = "worker", team = "payments" }
}

resource "aws_ssm_parameter" "db_password" {
  name  = "/prod/db/password"
  type  = "SecureString"
  value = "made-up-for-the-demo-1"
}

resource "aws_sns_topic" "alerts" {
  name = "alerts"
}
