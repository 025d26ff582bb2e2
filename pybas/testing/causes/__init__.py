"""The defects and conventions of BAS 2.0.2 that make its numbers differ from those of pybas.

A cause accounts for a number only if its condition holds for that very model or call, and pybas
agrees there with the independent calculation in `reference`. Where several conditions hold, the
first in the list is named.
"""

STUDIED_VERSION = "2.0.2"
