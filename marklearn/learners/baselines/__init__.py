"""The published baselines over words, each with its twin that uses no highlights."""
