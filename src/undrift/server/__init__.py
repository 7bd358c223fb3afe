"""The web face of the service: the dashboard, the API and metrics."""
