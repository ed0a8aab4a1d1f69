"""Keys, statements, signatures and seals, and what a reader's trust file makes of them."""
