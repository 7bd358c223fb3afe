"""The long-running service: schedules, events and jobs. `server` puts a web face on it."""
