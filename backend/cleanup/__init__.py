"""Cleanup Noisy Mocap: the stages between a noisy take and a usable one."""
