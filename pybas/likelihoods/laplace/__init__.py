"""What all likelihoods with a normal approximation at their maximum share."""
