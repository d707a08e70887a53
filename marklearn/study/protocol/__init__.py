"""What a study measures: its splits, budgets, cells and tests."""
