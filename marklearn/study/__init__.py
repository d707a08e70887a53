"""The study: what were the highlights worth?

A study folder's flow calls `pipeline`, and its own methods import `method`, so the names in those
two modules' `__all__` stay. Everything else here is private.
"""
