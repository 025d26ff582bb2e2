"""What a search needs to know about a likelihood and a coefficient prior."""
