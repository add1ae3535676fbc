"""Genotypes at two bits each, and where on the genome columns lie."""
