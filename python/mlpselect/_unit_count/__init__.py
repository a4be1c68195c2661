"""The true number of hidden units, by penalised likelihood."""
