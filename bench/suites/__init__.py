"""One module to a suite. Its docstring heads the report, and its `rows(options)` yields the rows."""
