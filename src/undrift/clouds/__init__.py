"""Direct calls to the clouds: state locks, audit logs and inventories."""
