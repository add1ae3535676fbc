"""Screens find the pairs that may reach their bars."""
