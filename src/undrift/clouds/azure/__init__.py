"""Azure, through its REST API."""
