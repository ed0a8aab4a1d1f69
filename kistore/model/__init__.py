"""The rules, with no I/O: digests, manifests, history, comparison and trust."""
