"""The pose that lays a prediction on its truth."""
