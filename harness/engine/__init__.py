"""Does the work that rows lack, on workers and servers. It names no stage and no source."""
