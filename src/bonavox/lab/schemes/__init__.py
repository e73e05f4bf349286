"""Schemes from the literature that hide a voice, for study. None is fit to guard an account."""
