"""Compiling parts, random streams, growable storage, stored files and errors."""
