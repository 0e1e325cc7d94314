"""Microplates: what plate readers export, and maps of what each well holds."""
