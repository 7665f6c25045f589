"""The operations that a checker may be designed on."""
