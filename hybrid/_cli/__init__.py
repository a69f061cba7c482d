"""What `python -m hybrid` runs."""
