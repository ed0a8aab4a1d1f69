"""Trusting."""

from kistore.store.base import Base


class Trusting(Base):
    pass
