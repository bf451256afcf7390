"""A zoo of stock architectures, which time_zoo.py times beside Tenon's peers."""
