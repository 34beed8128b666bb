"""What an operator's code can add: tools, scaffolds and hooks."""
