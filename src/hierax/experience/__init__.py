"""Policies, options, rollouts and replay."""
