"""Terraform, OpenTofu and Terragrunt processes, run so that they leave no trace."""

from undrift.engine.engines import Engines
from undrift.engine.errors import EngineError
from undrift.engine.session import Planned, Session

__all__ = ["EngineError", "Engines", "Planned", "Session"]
