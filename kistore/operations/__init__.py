"""One module for each verb. Each takes a repository or a view, and returns typed results."""
