"""Fits, coefficients and predictions."""
