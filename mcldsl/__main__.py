"""`python -m mcldsl` is the command line."""

from .cli import start

start()
