"""One normal regression under a conjugate prior, with no selection, and ridge paths."""
