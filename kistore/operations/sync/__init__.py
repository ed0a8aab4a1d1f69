"""Moving sets between a store and its mirrors. `objects_spec/sync.md` states the protocol."""
