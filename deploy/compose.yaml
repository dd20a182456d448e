# ClickHouse, the collector and Grafana on one machine. In this folder:
#   ./make-env.sh && docker compose up --build --detach

x-spangate: &spangate
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-logging: &logging
  driver: local

services:
  clickhouse:
    image: clickhouse/clickhouse-server:26.8.34.13
    restart: unless-stopped
    logging: *logging
    environment:
      # Its users come from users.xml alone.
      CLICKHOUSE_SKIP_USER_SETUP: "1"
      CLICKHOUSE_COLLECTOR_PASSWORD: ${CLICKHOUSE_COLLECTOR_PASSWORD:?run ./make-env.sh first}
      CLICKHOUSE_READER_PASSWORD: ${CLICKHOUSE_READER_PASSWORD:?run ./make-env.sh first}
    volumes:
      - clickhouse:/var/lib/clickhouse
      - ./clickhouse/server.xml:/etc/clickhouse-server/config.d/spangate.xml:ro
      - ./clickhouse/users.xml:/etc/clickhouse-server/users.d/spangate.xml:ro
    ulimits:
      nofile: 262144
    healthcheck:
      test: [CMD, wget, --quiet, --spider, "http://127.0.0.1:8123/ping"]
      interval: 5s
      timeout: 3s
      start_period: 60s

  collector:
    <<: *spangate
    restart: unless-stopped
    logging: *logging
    command: [serve, --host, 0.0.0.0, --config, /etc/spangate/config.yaml]
    environment:
      SPANGATE_CLICKHOUSE: http://spangate:${CLICKHOUSE_COLLECTOR_PASSWORD:?run ./make-env.sh first}@clickhouse:8123/spangate
      SPANGATE_INGEST_TOKENS: ${SPANGATE_INGEST_TOKENS:?run ./make-env.sh first}
      SPANGATE_READ_TOKENS: ${SPANGATE_READ_TOKENS:?run ./make-env.sh first}
      SPANGATE_LABEL_TOKENS: ${SPANGATE_LABEL_TOKENS:-}
      SPANGATE_ADMIN_TOKENS: ${SPANGATE_ADMIN_TOKENS:?run ./make-env.sh first}
      SPANGATE_ALERTS_LINK: ${SPANGATE_ALERTS_LINK:-http://127.0.0.1:7318}
      SPANGATE_ALERTS_WEBHOOKS: ${SPANGATE_ALERTS_WEBHOOKS:-}
    volumes:
      - ./config.yaml:/etc/spangate/config.yaml:ro
    ports:
      - 127.0.0.1:7318:7318
      - 127.0.0.1:7317:7317
    stop_grace_period: 30s
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.build_opener(r.ProxyHandler({})).open('http://127.0.0.1:7318/healthz')"]
      interval: 10s
      timeout: 5s
      start_period: 60s
    depends_on:
      clickhouse:
        condition: service_healthy

  # Writes Grafana's files, so that they always match the collector's views.
  dashboards:
    <<: *spangate
    command: [dashboards, --out, /grafana, --link, "${SPANGATE_ALERTS_LINK:-http://127.0.0.1:7318}"]
    network_mode: none
    volumes:
      - grafana-files:/grafana
    healthcheck:
      disable: true

  grafana:
    image: grafana/grafana:13.2.4
    restart: unless-stopped
    logging: *logging
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_ADMIN_PASSWORD:?run ./make-env.sh first}
      GF_SECURITY_SECRET_KEY: ${GRAFANA_SECRET_KEY:?run ./make-env.sh first}
      CLICKHOUSE_READER_PASSWORD: ${CLICKHOUSE_READER_PASSWORD:?run ./make-env.sh first}
      GF_PATHS_PROVISIONING: /etc/spangate/grafana/provisioning
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/spangate/grafana/dashboards/overview.json
      # Grafana downloads the plugin when it first starts.
      GF_PLUGINS_PREINSTALL_SYNC: grafana-clickhouse-datasource@4.20.0
      GF_USERS_ALLOW_SIGN_UP: "false"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_NEWS_NEWS_FEED_ENABLED: "false"
      GF_SECURITY_DISABLE_GRAVATAR: "true"
    volumes:
      - grafana:/var/lib/grafana
      - grafana-files:/etc/spangate/grafana:ro
    ports:
      - 127.0.0.1:3000:3000
    healthcheck:
      test: [CMD, wget, --quiet, --spider, "http://127.0.0.1:3000/api/health"]
      interval: 10s
      timeout: 3s
      start_period: 120s
    depends_on:
      collector:
        condition: service_healthy
      dashboards:
        condition: service_completed_successfully

volumes:
  clickhouse:
  grafana:
  grafana-files:
