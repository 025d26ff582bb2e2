"""From a formula and a frame to a checked numeric design."""
