"""HTML, from the tree that a browser would build of it to blocks."""
