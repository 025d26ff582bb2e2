"""The order of text levels: Unicode's collation (UTS #10), which R has under an English locale."""

from collections.abc import Callable, Iterable
from functools import cache
from typing import Any

# The collation's order of ASCII. Other control characters count for nothing.
_ASCII = "\t\n\v\f\r _-,;:!?.'\"()[]{}@*/\\&#%`^+<=>|~$0123456789abcdefghijklmnopqrstuvwxyz"
_IGNORED = {code: None for code in range(128) if chr(code).lower() not in _ASCII}
_RANKS = {ord(character): rank for rank, character in enumerate(_ASCII)}
_MAX_COMPARED = 1000  # characters, since pyuca's time grows with the square of the length


def collate(labels: Iterable[str]) -> list[str]:
    """Sort by letter, then by accent, then lower case first; ties go by code point."""
    ordered = sorted(labels)
    if len(ordered) < 2:
        return ordered
    # Unicode's table takes a fifth of a second to load, which ASCII is spared.
    return sorted(ordered, key=_ascii_key if all(map(str.isascii, ordered)) else _unicode_key())


def _ascii_key(label: str) -> tuple[str, str]:
    counted = label if label.isprintable() else label.translate(_IGNORED)
    return counted.lower().translate(_RANKS), counted.swapcase()


@cache
def _unicode_key() -> Callable[[str], Any]:
    from pyuca.collator import Collator_10_0_0

    sort_key = Collator_10_0_0().sort_key
    return lambda label: sort_key(label[:_MAX_COMPARED])
