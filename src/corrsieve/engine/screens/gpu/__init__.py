"""The screen for NVIDIA cards. Only `card` can be imported without PyTorch and Triton.

`units` puts columns on the card as float64 unit vectors, and `sketches` rounds those to int8. A
`sweep` goes through the blocks of a `tiling`. For each block one of the `kernels` multiplies the
sketches and lists the pairs that may reach their bars, the other checks them, and `selection`
keeps the best and raises the bars. Nothing is multiplied in a float narrower than float64.
"""
