"""Fits in files. docs/format.md defines the format, which every later release must read."""
