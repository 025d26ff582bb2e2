"""Data for the tests. What a single test file needs, and no other resembles, stays in that file.

Statistical tests depend on their exact data, so a generator keeps the order of its draws.
"""
