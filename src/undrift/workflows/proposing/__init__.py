"""Pull requests and their comments."""
