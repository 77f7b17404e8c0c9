"""Chrome trace JSON, as the PyTorch profiler and others write it."""

from gputrace.readers.chrome.reader import READERS

__all__ = ["READERS"]
