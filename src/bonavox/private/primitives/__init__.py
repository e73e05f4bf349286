"""Building blocks that are easy to misuse. They have had no outside audit."""
