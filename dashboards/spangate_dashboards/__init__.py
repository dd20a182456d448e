"""What people look at: the built-in pages, and Grafana's dashboards."""
