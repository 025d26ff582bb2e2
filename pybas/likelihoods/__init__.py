"""A folder for each kind of regression. `base.Likelihood` is what they share."""
