"""The holes between ops."""
