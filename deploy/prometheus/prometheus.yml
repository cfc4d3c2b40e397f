global:
  scrape_interval: 5s
  evaluation_interval: 15s

rule_files:
  - rules.yml

scrape_configs:
  - job_name: stream-nb
    # One target is one replica. With several, use service discovery, so that each is scraped.
    static_configs:
      - targets: ["stream-nb:9108"]
