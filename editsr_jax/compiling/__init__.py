"""Compiling for the CPU, and keeping the machine code on disk."""
