"""What the commands give and store, as plain data."""
