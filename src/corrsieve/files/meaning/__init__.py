"""What a table's numbers stand for, whatever its format: annotation, observations or gaps."""
