"""The scheduler, and the screens and collectors that it drives."""
