# UNTESTED: this file has never been run.
x-commonground: &commonground
  build: .
  restart: unless-stopped
  init: true
  environment:
    COMMONGROUND_URL: https://${DOMAIN:?set DOMAIN in .env}
    COMMONGROUND_SECRET_KEY: ${COMMONGROUND_SECRET_KEY:?set COMMONGROUND_SECRET_KEY in .env}
    COMMONGROUND_MAIL_URL:
    COMMONGROUND_MAIL_FROM:
    COMMONGROUND_REQUIRE_TWO_FACTOR:
    COMMONGROUND_LLM_URL:
    COMMONGROUND_LLM_MODEL:
    COMMONGROUND_LLM_KEY:
    COMMONGROUND_LLM_CONCURRENCY:
    COMMONGROUND_LLM_CONTEXT:
    HTTPS_PROXY:
    NO_PROXY:
    DATABASE_URL: postgres://commonground:${DATABASE_PASSWORD:?set DATABASE_PASSWORD in .env}@database/commonground
    CELERY_BROKER_URL: redis://broker:6379/0
    FORWARDED_ALLOW_IPS: "*" # Only the proxy publishes a port.
  volumes:
    - files:/data
    - models:/home/commonground/.cache
  depends_on:
    database:
      condition: service_healthy
    broker:
      condition: service_started

x-web: &web
  <<: *commonground
  healthcheck:
    test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/health/web/')"]
    start_period: 5m

services:
  proxy:
    image: caddy:2
    restart: unless-stopped
    ports: ["80:80", "443:443"]
    configs:
      - source: caddy
        target: /etc/caddy/Caddyfile
    volumes:
      - certificates:/data
  web1:
    <<: *web
    cpuset: "0"
  web2:
    <<: *web
    cpuset: "1"
  admin:
    <<: *web
    command: [start, admin, --host, 0.0.0.0]
    cpu_shares: 512
  agents:
    <<: *commonground
    command: [start, agents]
    deploy:
      replicas: 2
  analysis:
    <<: *commonground
    command: [start, analysis]
    cpu_shares: 2
  clock:
    <<: *commonground
    command: [start, clock]
  database:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: commonground
      POSTGRES_PASSWORD: ${DATABASE_PASSWORD}
    # PostgreSQL would otherwise log a statement that fails, with any participant's text in it.
    command: [postgres, -c, log_min_error_statement=panic, -c, log_error_verbosity=terse]
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=commonground]
      interval: 5s
    volumes:
      - database:/var/lib/postgresql/data
  broker:
    image: redis:7
    restart: unless-stopped
    command: [redis-server, --save, ""]

configs:
  caddy:
    # Participants' addresses hold their tokens, so there is no access log, and errors are logged without the request.
    content: |
      {
        log {
          format filter {
            request delete
          }
        }
      }
      ${DOMAIN} {
        @researchers path /admin/* /api/*
        reverse_proxy @researchers admin:8000 {
          lb_try_duration 5s
          transport http {
            keepalive 15s
          }
        }
        reverse_proxy web1:8000 web2:8000 {
          lb_try_duration 5s
          # Shorter than the site's 30 s, or a request could be sent on a connection that the site is closing.
          transport http {
            keepalive 15s
          }
        }
      }

volumes:
  certificates:
  database:
  files:
  models:
