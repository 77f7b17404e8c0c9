"""One HTML file that opens with no network."""

from gputrace.render.html.page import PAGE_REPORTS, as_html

__all__ = ["PAGE_REPORTS", "as_html"]
