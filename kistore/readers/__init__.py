"""Input formats: bytes in, events out, and no store. `formats` lists them, and `events` is the interface."""
