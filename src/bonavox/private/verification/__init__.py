"""Verification against a voiceprint that is encrypted under a key split between two parties."""
