"""The version of gputrace."""

VERSION = "0.1.0"
