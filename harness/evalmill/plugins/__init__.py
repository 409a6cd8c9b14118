"""Agents, validators, strategies and benchmarks by name, and what they are given."""
