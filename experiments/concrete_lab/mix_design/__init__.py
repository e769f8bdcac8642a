"""Mix design: minimize carbon and cost, subject to a saved model's lower bound on strength."""
