"""The posterior of coefficients and predictions, averaged over models."""
