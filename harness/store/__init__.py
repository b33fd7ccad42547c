"""The content-addressed cache that all studies share."""
