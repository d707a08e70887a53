"""A model: training one, predicting and explaining with it, judging it, and storing it."""
