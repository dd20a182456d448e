"""Dashboards, alert rules and provisioning for Grafana's official ClickHouse data source."""

from spangate_dashboards.grafana.provisioning import DataSource, write_files

__all__ = ["DataSource", "write_files"]
