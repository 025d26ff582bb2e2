"""Sets of models, and the space of admissible ones that every search obeys."""
