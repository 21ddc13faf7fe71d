"""The benchmark harness. See README.md in this folder."""
