"""A third opinion for when pybas and BAS differ.

Everything here is computed the slow, plain way, model by model, and shares no code with the rest
of pybas. It follows BAS's definitions and has none of BAS's defects.
"""
