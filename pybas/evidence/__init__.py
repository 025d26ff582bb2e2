"""What a fit says about its columns, its priors and its predictions."""
