"""Model providers: calling them, reading their replies and errors, and choosing between them."""
