"""The catalogue's entries. Each module lists contracts as OPERATIONS and algorithms as VARIANTS."""
