"""Searches that see only some of the models, with their kernels."""
