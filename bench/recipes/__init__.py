"""The published recipes that mcldsl improves on, written out so that they can be timed."""
