"""The objects that `bas_lm` and `bas_glm` return."""
