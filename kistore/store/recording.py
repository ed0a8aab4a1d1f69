"""Recording."""

from kistore.store.base import Base


class Recording(Base):
    pass
