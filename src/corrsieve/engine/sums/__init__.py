"""Sums of r², for C²."""
