"""Statements, the checks that decide them, and the ledger of verdicts."""

from iclbook.claims.checks import (
    at_most,
    close,
    consistent,
    identical,
    vanishes_with_size,
)
from iclbook.claims.verdict import claim

__all__ = ["at_most", "claim", "close", "consistent", "identical", "vanishes_with_size"]
