"""One reader for each family of formats other than delimited text. Libraries do the decoding."""
