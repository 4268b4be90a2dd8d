"""What `foureyes doctor` looks at. No check changes anything."""
