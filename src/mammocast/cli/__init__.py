"""Thin commands. Heavy imports happen inside them."""
