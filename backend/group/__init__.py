"""Group scenes: a new character, made to interact with another and to keep clear of the rest."""
