"""The gRPC contract between the harness and model servers."""
