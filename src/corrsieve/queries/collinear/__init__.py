"""Columns that are combinations of several others, exactly or nearly.

`vectors` gives each column as a unit vector. A `basis` takes them in turn, and admits one while all
VIFs stay within a limit. `dependence` names the sets that it turns away, and `pruning` drops them.
"""
