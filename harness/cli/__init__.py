"""The `harness` command, and everything that prints or handles signals."""
