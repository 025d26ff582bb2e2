"""Vector maths, quadrature, least squares and resampling, which know nothing of models."""
