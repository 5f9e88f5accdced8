"""Finding the columns that hold personal or secret data, by their names and their values."""
