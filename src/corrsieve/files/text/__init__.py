"""Delimited text as people save it.

`layout` finds the separator, the header and the decimal mark in a sample. `parsing` hands the body
to PyArrow. What PyArrow cannot take is first made regular by `rows`, and the columns that it leaves
as text are read by the grammar in `cells`. Text that is too long to hold is put in a scratch
file by `spooling`, and goes through the same steps in `runs`.
"""
