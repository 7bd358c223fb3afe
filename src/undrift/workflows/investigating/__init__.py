"""Who made a change, whether it has a ticket, and what it costs."""
