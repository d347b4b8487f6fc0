"""What each picture shows, as arrays, with nothing drawn yet."""
