"""The templates, and what they may call."""

from typing import Any

from fastapi import Request
from fastapi.responses import HTMLResponse
from jinja2 import Environment, PackageLoader, StrictUndefined

from spangate import __version__
from spangate_dashboards import figures
from spangate_dashboards.pages import content
from spangate_dashboards.waterfall import short_name

_FILTERS = (
    *(figures.count, figures.dollars, figures.percent, figures.duration, figures.size, figures.timestamp, figures.ago),
    *(figures.rate, figures.measure),
    *(content.shown, content.value, content.markdown, content.inline_image, content.sentence, short_name),
)

_templates = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    undefined=StrictUndefined,
    auto_reload=False,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters.update({function.__name__: function for function in _FILTERS})


class Missing(Exception):
    """What a page was to show does not exist."""

    def __init__(self, title: str, reason: str = "") -> None:
        self.title, self.reason = title, reason


def render(request: Request, template: str, code: int = 200, /, **values: Any) -> HTMLResponse:
    # Links are relative, so that the pages work under a proxy's path prefix.
    root = "../" * (request.url.path.count("/") - 1) or "./"
    signs_in = getattr(request.app.state, "signs_in", False)
    html = _templates.get_template(template).render(root=root, version=__version__, signs_in=signs_in, **values)
    return HTMLResponse(html, code, {"Cache-Control": "no-store"})


def connect_page(request: Request) -> HTMLResponse:
    return render(request, "connect.html", url=str(request.base_url).rstrip("/"))
