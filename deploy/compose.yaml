# The three tiers, their services, and a proxy that gives clients one address. See docs/operating/deployment.md.
name: tidings

x-settings: &settings
  TIDINGS_ADMIN_PORT: 7703
  TIDINGS_REDIS_URL: redis://:${REDIS_PASSWORD:?run deploy/make-env.sh}@redis
  TIDINGS_CLUSTER_SECRET: ${TIDINGS_CLUSTER_SECRET:?run deploy/make-env.sh}

x-bus: &bus
  TIDINGS_AMQP_URL: amqp://tidings:${RABBITMQ_PASSWORD:?run deploy/make-env.sh}@rabbitmq

# No tier depends on another's start: each waits for what it needs.
x-tier: &tier
  image: tidings
  pull_policy: never
  restart: unless-stopped
  stop_grace_period: 30s
  read_only: true
  cap_drop: [ALL]
  healthcheck:
    test: [CMD, node, -e, "fetch('http://127.0.0.1:7703/readyz').then((r) => process.exit(r.ok ? 0 : 1))"]
    interval: 10s
    start_period: 60s

services:
  connect:
    <<: *tier
    command: [connect]
    environment: *settings
    ulimits: { nofile: 262144 }

  logic:
    <<: *tier
    # Only one service builds the image: three builds of one tag would race.
    build: { context: .., dockerfile: deploy/Dockerfile }
    pull_policy: build
    command: [logic]
    environment:
      <<: [*settings, *bus]
      TIDINGS_MYSQL_URL: mysql://tidings:${MYSQL_PASSWORD:?run deploy/make-env.sh}@mysql/tidings
      TIDINGS_JWT_SECRET: ${TIDINGS_JWT_SECRET:?run deploy/make-env.sh}
      TIDINGS_API_KEY: ${TIDINGS_API_KEY:?run deploy/make-env.sh}
      TIDINGS_PUBLIC_HTTP_URL: ${TIDINGS_PUBLIC_HTTP_URL:-http://localhost:${TIDINGS_PUBLIC_PORT:-8080}}
      TIDINGS_CONSOLE_URL: ${TIDINGS_CONSOLE_URL:-http://127.0.0.1:${TIDINGS_CONSOLE_PORT:-7703}}
      TIDINGS_ATTACHMENTS_DIR: /attachments
    volumes: [attachments:/attachments]

  push:
    <<: *tier
    command: [push]
    environment:
      <<: [*settings, *bus]

  proxy:
    image: nginx:1.30-alpine
    restart: unless-stopped
    ports: ["${TIDINGS_PUBLIC_PORT:-8080}:8080", "127.0.0.1:${TIDINGS_CONSOLE_PORT:-7703}:7703"]
    volumes: [./nginx.conf:/etc/nginx/nginx.conf:ro]
    ulimits: { nofile: 262144 }

  mysql:
    image: mysql:8.4
    restart: unless-stopped
    # Nothing here reads the binary log, which would keep recalled and erased messages for 30 days.
    command: [--innodb-buffer-pool-size=1G, --innodb-redo-log-capacity=512M, --max-connections=500, --skip-log-bin]
    environment:
      MYSQL_DATABASE: tidings
      MYSQL_USER: tidings
      MYSQL_PASSWORD: ${MYSQL_PASSWORD:?run deploy/make-env.sh}
      MYSQL_RANDOM_ROOT_PASSWORD: "yes"
    volumes: [mysql:/var/lib/mysql]

  redis:
    image: redis:8.8-alpine
    restart: unless-stopped
    # It holds nothing that the nodes cannot announce again.
    command: [redis-server, --save, "", --requirepass, "${REDIS_PASSWORD:?run deploy/make-env.sh}"]

  rabbitmq:
    image: rabbitmq:4.3-alpine
    restart: unless-stopped
    # Its data is kept under its host's name.
    hostname: rabbitmq
    environment:
      RABBITMQ_DEFAULT_USER: tidings
      RABBITMQ_DEFAULT_PASS: ${RABBITMQ_PASSWORD:?run deploy/make-env.sh}
    volumes: [rabbitmq:/var/lib/rabbitmq]

volumes:
  attachments:
  mysql:
  rabbitmq:
