"""Speed and memory, measured with real processes. docs/performance.md gives the method and the figures."""
