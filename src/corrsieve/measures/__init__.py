"""What a correlation is."""
