"""Trains `sixview` and `sixview-robust` on shapes and images that it makes as it goes. See docs/sixview.md."""
