"""Attack a throwaway store that has the user's settings, and report what got through."""
