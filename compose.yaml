# A coordinator, its dashboard and the tutorial's worker: docker compose up. See docs/laptop.md.
services:
  weir:
    build: {context: ., dockerfile: k8s/Dockerfile}
    # It has no API keys, so its ports are only for this computer.
    command: [coordinator, --data=/data, "--listen=0.0.0.0:7430", "--http=0.0.0.0:7431", --insecure]
    environment: {WEIR_PUBLIC_URL: "http://localhost:7431"}
    ports: ["127.0.0.1:7430:7430", "127.0.0.1:7431:7431"]
    volumes: ["data:/data"]
    healthcheck:
      test: [CMD, weir, stats]
      interval: 2s
  worker:
    build: {context: ., dockerfile: k8s/Dockerfile, target: tutorial}
    environment: {WEIR_ADDRESS: "weir:7430"}
    stop_grace_period: 35s
    depends_on:
      weir: {condition: service_healthy}

volumes:
  data:
