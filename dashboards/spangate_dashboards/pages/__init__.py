"""The built-in pages: rendered on the server, with no script or font from anywhere else."""

from spangate_dashboards.pages.routes import Reader, add_pages

__all__ = ["Reader", "add_pages"]
