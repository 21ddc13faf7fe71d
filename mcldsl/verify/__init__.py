"""Evidence about generated libraries."""
