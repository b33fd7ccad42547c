"""Plans, runs and reports studies."""
