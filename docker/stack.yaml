# Label Studio, and Quorum as a server and workers on PostgreSQL and Redis. See docs/operating.md.
name: quorum-stack

x-quorum: &quorum
  build: {context: .., dockerfile: docker/Dockerfile}
  restart: unless-stopped
  environment:
    LABEL_STUDIO_URL: http://label-studio.internal:8080
    LABEL_STUDIO_API_KEY: &token ${LABEL_STUDIO_API_KEY:?give 40 random hex digits}
    QUORUM_DATABASE_URL: postgresql://quorum:${QUORUM_DB_PASSWORD:?give random hex digits}@quorum-db/quorum
    QUORUM_REDIS_URL: redis://:${REDIS_PASSWORD:?give random hex digits}@redis
    QUORUM_LABEL_STUDIO_PUBLIC_URL: ${QUORUM_LABEL_STUDIO_PUBLIC_URL:-http://localhost:8080}
    # Passed on if they are set.
    QUORUM_BASIC_AUTH:
    QUORUM_DASHBOARD_PASSWORD:
    QUORUM_MEDIA_HOSTS:
  volumes: ["weights:/weights"]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  depends_on:
    label-studio: {condition: service_healthy}
    quorum-db: {condition: service_healthy}
    redis: {condition: service_started}

x-postgres: &postgres
  image: postgres:15
  restart: unless-stopped
  healthcheck:
    # Over TCP, since the image first runs a server on its socket alone to set itself up.
    test: [CMD, pg_isready, --host, 127.0.0.1]
    interval: 5s
    start_period: 60s

services:
  quorum:
    <<: *quorum
    ports: ["127.0.0.1:9090:9090"]
    networks:
      # Label Studio makes no webhook for a host name without a dot.
      default: {aliases: [quorum.internal]}

  worker:
    <<: *quorum
    command: [worker]
    # It has no port. `quorum doctor` counts the workers.
    healthcheck: {disable: true}

  quorum-db:
    <<: *postgres
    environment:
      POSTGRES_USER: quorum
      POSTGRES_PASSWORD: ${QUORUM_DB_PASSWORD:?give random hex digits}
    volumes: ["quorum-db:/var/lib/postgresql/data"]

  redis:
    image: redis:7
    restart: unless-stopped
    # Quorum needs nothing in it after a restart.
    command: [redis-server, --save, "", --requirepass, "${REDIS_PASSWORD:?give random hex digits}"]

  label-studio:
    image: heartexlabs/label-studio:1.23.2
    restart: unless-stopped
    command: [label-studio, start, --no-browser, --enable-legacy-api-token]
    environment:
      LABEL_STUDIO_USERNAME: ${LABEL_STUDIO_USERNAME:?give the admin's email}
      LABEL_STUDIO_PASSWORD: ${LABEL_STUDIO_PASSWORD:?give the admin's password}
      LABEL_STUDIO_USER_TOKEN: *token
      DISABLE_SIGNUP_WITHOUT_LINK: "true"
      DJANGO_DB: default
      POSTGRE_HOST: label-studio-db
      POSTGRE_USER: label_studio
      POSTGRE_NAME: label_studio
      POSTGRE_PASSWORD: ${LABEL_STUDIO_DB_PASSWORD:?give random hex digits}
      # Both address guards stay on, but allow private networks, where Quorum is.
      USE_DEFAULT_BANNED_SUBNETS: "false"
      USER_ADDITIONAL_BANNED_SUBNETS: 0.0.0.0/8,127.0.0.0/8,169.254.0.0/16,::1/128,fe80::/10
      COLLECT_ANALYTICS: "false"
      SENTRY_DSN: ""
      FRONTEND_SENTRY_DSN: ""
      LATEST_VERSION_CHECK: "false"
    ports: ["127.0.0.1:8080:8080"]
    networks:
      default: {aliases: [label-studio.internal]}
    volumes: ["label-studio:/label-studio/data"]
    healthcheck:
      test: [CMD, python3, -c, "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8080/health')"]
      interval: 10s
      start_period: 300s
    depends_on:
      label-studio-db: {condition: service_healthy}

  label-studio-db:
    <<: *postgres
    environment:
      POSTGRES_USER: label_studio
      POSTGRES_PASSWORD: ${LABEL_STUDIO_DB_PASSWORD:?give random hex digits}
    volumes: ["label-studio-db:/var/lib/postgresql/data"]

volumes:
  label-studio:
  label-studio-db:
  quorum-db:
  weights:
