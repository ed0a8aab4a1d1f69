"""Results as people read them. A terminal renderer yields lines, and passes all stored text through `terminal.safe`."""
