"""From replies to one answer: fusion, scores, review and refinement."""
