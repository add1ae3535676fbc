"""The screen for large dense tables: a band, then int8 tiles, then int16 drafts."""
