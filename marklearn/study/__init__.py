"""The study: what were the highlights worth?

Study folders hold copies of the scripts that call `steps` and `pipeline`, so the names in those
two modules' `__all__` stay, as do those of `method`. Everything else here is private.
"""
