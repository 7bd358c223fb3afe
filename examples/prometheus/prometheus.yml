rule_files:
  - alerts.yml

scrape_configs:
  - job_name: undrift
    scrape_interval: 1m
    authorization:
      credentials_file: undrift-token # A token with the role viewer.
    static_configs:
      - targets: ["127.0.0.1:8080"]
