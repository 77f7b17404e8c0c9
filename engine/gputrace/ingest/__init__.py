"""Finding the sources among a user's inputs, and converting one to a store."""
