"""A folder of invoices or receipts as a table, with evidence for each value and its arithmetic checked."""

from .model import Batch, Invoice, Item, Ledger, Review
from .scene import docparse

__all__ = ["Batch", "Invoice", "Item", "Ledger", "Review", "docparse"]
