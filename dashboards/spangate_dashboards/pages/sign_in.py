"""Signing in to the pages with a token, which is exchanged for a cookie that can at most read, label and calibrate."""

import re
from collections.abc import Callable
from urllib.parse import parse_qs

from fastapi import APIRouter, FastAPI, Request
from fastapi.responses import RedirectResponse, Response

from spangate_dashboards.pages.rendering import render


def add_sign_in(app: FastAPI, session_for: Callable[[str], str | None], *, cookie: str, seconds: int) -> None:
    router = APIRouter(include_in_schema=False)
    app.state.signs_in = True

    @router.get("/sign-in")
    def form(request: Request) -> Response:
        return render(request, "sign_in.html", failed=False)

    @router.post("/sign-in")
    async def sign_in(request: Request, next: str = "") -> Response:
        fields = parse_qs((await request.body()).decode(errors="replace"))
        session = session_for(fields.get("token", [""])[0])
        if session is None:
            return render(request, "sign_in.html", 401, failed=True)
        # Only ever to one of our own pages.
        response = RedirectResponse("./" + (next if re.fullmatch(r"[\w/-]*(\?[!-~]*)?", next, re.ASCII) else ""), 303)
        is_secure = request.headers.get("origin", request.url.scheme).startswith("https")
        response.set_cookie(cookie, session, max_age=seconds, httponly=True, samesite="lax", secure=is_secure)
        return response

    @router.post("/sign-out")
    def sign_out() -> Response:
        response = RedirectResponse("./sign-in", 303)
        response.delete_cookie(cookie)
        return response

    app.include_router(router)
