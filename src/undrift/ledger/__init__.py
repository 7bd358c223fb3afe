"""The ledger: one SQL schema on SQLite, on SQLite kept in S3, or on PostgreSQL."""

from undrift.ledger.ledger import Ledger
from undrift.ledger.transaction import Transaction

__all__ = ["Ledger", "Transaction"]
