provider "aws" {
  region = "eu-west-1"
}

module "api" {
  source = "../../modules/service"
  name   = "api-staging"
}
