"""`Store`, the public face. Each method hands over to an operation, and imports it only then.

The methods are in one file for each family of verbs.
"""

from kistore.store.mirrors import Mirrors
from kistore.store.queries import Queries
from kistore.store.recording import Recording
from kistore.store.reports import Reports
from kistore.store.trusting import Trusting
from kistore.store.upkeep import Upkeep
from kistore.store.writing import Writing


class Store(Writing, Queries, Upkeep, Recording, Trusting, Mirrors, Reports):
    """A kistore on disk. It holds nothing open between calls, so any thread may use it, beside any process."""
