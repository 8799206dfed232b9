"""What a provider must do, what it is given, and the base class that does most of it."""
