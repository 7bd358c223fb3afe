"""Reads Terraform and OpenTofu source, in native and JSON syntax."""
