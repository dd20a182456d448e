# From the repository's root: docker build -f deploy/Dockerfile -t spangate .
FROM python:3.11.14-slim-bookworm AS build
WORKDIR /src
COPY pyproject.toml constraints.txt README.md ./
COPY sdk sdk
COPY collector collector
COPY evaluators evaluators
COPY dashboards dashboards
COPY cli cli
COPY examples examples
RUN python -m venv /opt/spangate \
    && /opt/spangate/bin/pip install --no-cache-dir --constraint constraints.txt ".[server]"

FROM python:3.11.14-slim-bookworm
RUN useradd --uid 10001 --user-group --create-home spangate && install -d -o spangate -g spangate /data /grafana
COPY --from=build /opt/spangate /opt/spangate
ENV PATH=/opt/spangate/bin:$PATH PYTHONUNBUFFERED=1
USER 10001:10001
EXPOSE 7318 7317
HEALTHCHECK --interval=10s --timeout=5s --start-period=60s \
    CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 7318); c.request('GET', '/healthz'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["spangate"]
# This address needs tokens. Mount a volume at /data, or set SPANGATE_CLICKHOUSE.
CMD ["serve", "--host", "0.0.0.0", "--data", "/data"]
