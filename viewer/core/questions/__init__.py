"""The questions that can be asked of a run: explain, predict, tables and compare.

A question whose answer can be shared requires a `disguise` argument. With a disguise, it sees no
real path or host, and nothing that a shared copy would lack.
"""
