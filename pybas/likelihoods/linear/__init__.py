"""Normal linear models."""
