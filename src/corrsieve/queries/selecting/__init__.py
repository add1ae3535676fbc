"""The choice of columns to keep.

`dropping` gives each column its turn (`preferences`), and `greedy` keeps those that have no link to
one already kept. `choosing` does the same for each target. Both ask the search through `links`.
"""
