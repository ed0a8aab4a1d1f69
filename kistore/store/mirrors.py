"""Mirrors."""

from kistore.store.base import Base


class Mirrors(Base):
    pass
