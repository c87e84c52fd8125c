# Quorum as one process, for a Label Studio that is already running. See docs/operating.md.
name: quorum

services:
  quorum:
    build: {context: .., dockerfile: docker/Dockerfile}
    restart: unless-stopped
    environment:
      LABEL_STUDIO_URL: ${LABEL_STUDIO_URL:?give Label Studio's address as seen from this container}
      LABEL_STUDIO_API_KEY: ${LABEL_STUDIO_API_KEY:?give a token from Label Studio's Account & Settings}
      # Passed on if they are set.
      QUORUM_ACCOUNT_API_KEY:
      QUORUM_BASIC_AUTH:
      QUORUM_DASHBOARD_PASSWORD:
      QUORUM_LABEL_STUDIO_PUBLIC_URL:
      QUORUM_MEDIA_HOSTS:
    ports: ["127.0.0.1:9090:9090"]
    extra_hosts: ["host.docker.internal:host-gateway"]
    networks:
      # Label Studio makes no webhook for a host name without a dot.
      default: {aliases: [quorum.internal]}
    volumes: ["data:/data", "weights:/weights"]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]

volumes:
  data:
  weights:
