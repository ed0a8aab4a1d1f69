"""Reports."""

from kistore.store.base import Base


class Reports(Base):
    pass
