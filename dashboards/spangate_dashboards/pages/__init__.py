"""The built-in pages: rendered on the server, with no script or font from anywhere else."""

from spangate_dashboards.pages.reader import Reader
from spangate_dashboards.pages.routes import add_pages
from spangate_dashboards.pages.sign_in import add_sign_in

__all__ = ["Reader", "add_pages", "add_sign_in"]
