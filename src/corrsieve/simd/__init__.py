"""SIMD vectors, the int8 tile product, and the one way that this package compiles."""
