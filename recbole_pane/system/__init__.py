"""The machine, and the program that hosts us."""
