"""What the cloud holds beyond state."""
