"""One-way migrations from earlier releases' model files and pickles to today's records."""
