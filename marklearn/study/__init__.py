"""The study: what were the highlights worth?

Study folders hold copies of the scripts that call `steps` and `pipeline`, so the names in those
two modules' `__all__` stay. Everything else here is private.
"""
