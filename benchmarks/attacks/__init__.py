"""Attacks against defenses."""
