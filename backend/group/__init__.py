"""Group scenes, after PINO: characters are added one by one, each reacting to a pivot and clear of the rest."""
