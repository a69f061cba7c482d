"""The PyTorch front end: operators for the core, and the algorithms under its transformations."""
