# hooklog on Kafka and PostgreSQL, one container a service: docker compose up --build --wait
# See docs/deployment.md.
name: hooklog

x-image: &image
  build: .
  read_only: true
  cap_drop: [ALL]
  security_opt: [no-new-privileges:true]

x-log-settings: &log-settings
  HOOKLOG_KAFKA_BROKERS: kafka:9092
  HOOKLOG_SCHEMA_REGISTRY_URL: http://registry:8081
  HOOKLOG_SOURCE_NOTES_SECRET_FILE: /secrets/sources/notes
  HOOKLOG_SOURCE_ANYNOTE_SECRET_FILE: /secrets/sources/anynote

x-store-settings: &store-settings
  <<: *log-settings
  HOOKLOG_DATABASE_URL_FILE: /secrets/store/url

x-log-needs: &log-needs
  secrets: { condition: service_completed_successfully, restart: true }
  kafka: { condition: service_healthy }
  registry: { condition: service_healthy }

x-checks: &checks
  interval: 10s
  timeout: 10s
  start_period: 2m

x-service: &service
  <<: *image
  restart: unless-stopped
  stop_grace_period: 40s
  environment: *store-settings
  volumes: [source-secrets:/secrets/sources:ro, store-secrets:/secrets/store:ro]
  depends_on:
    <<: *log-needs
    postgres: { condition: service_healthy }
  healthcheck:
    <<: *checks
    test: [CMD, node, /app/docker/health.js]

services:
  # The public side needs the log alone, and is given no way into the store or the API.
  ingest:
    <<: *service
    command: [start, ingest]
    environment: *log-settings
    volumes: [source-secrets:/secrets/sources:ro]
    depends_on: *log-needs
    ports: ['${INGEST_PUBLISH:-127.0.0.1:8080}:8080']

  api:
    <<: *service
    command: [start, api]
    environment:
      <<: *store-settings
      HOOKLOG_ADMIN_TOKEN_FILE: /secrets/admin/token
      HOOKLOG_PUBLIC_URL: ${HOOKLOG_PUBLIC_URL:-}
      HOOKLOG_EGRESS_ALLOW: ${HOOKLOG_EGRESS_ALLOW:-}
      HOOKLOG_EGRESS_TOPICS: ${HOOKLOG_EGRESS_TOPICS:-}
      HOOKLOG_ENCRYPTION_KEY_FILE: /secrets/encryption/key
    volumes:
      - source-secrets:/secrets/sources:ro
      - store-secrets:/secrets/store:ro
      - admin-secrets:/secrets/admin:ro
      - encryption-secrets:/secrets/encryption:ro
    ports: ['${ADMIN_PUBLISH:-127.0.0.1:8081}:8081']

  notes:
    <<: *service
    command: [start, notes]

  readiness:
    <<: *service
    command: [start, readiness]

  deletions:
    <<: *service
    command: [start, deletions]

  pages:
    <<: *service
    command: [start, pages]

  fanout:
    <<: *service
    command: [start, fanout]
    environment:
      <<: *store-settings
      HOOKLOG_ENCRYPTION_KEY_FILE: /secrets/encryption/key
      HOOKLOG_EGRESS_ALLOW: ${HOOKLOG_EGRESS_ALLOW:-}
      HOOKLOG_EGRESS_TOPICS: ${HOOKLOG_EGRESS_TOPICS:-}
      HOOKLOG_SMTP_URL: ${HOOKLOG_SMTP_URL:-}
      HOOKLOG_ALERT_EMAIL: ${HOOKLOG_ALERT_EMAIL:-}
    volumes:
      - source-secrets:/secrets/sources:ro
      - store-secrets:/secrets/store:ro
      - encryption-secrets:/secrets/encryption:ro

  # Off unless asked for: docker compose --profile sink up --wait
  sink:
    <<: *service
    command: [start, sink]
    profiles: [sink]
    environment:
      <<: *store-settings
      HOOKLOG_SINK_URL: /var/lib/hooklog/lake
    volumes:
      - source-secrets:/secrets/sources:ro
      - store-secrets:/secrets/store:ro
      - lake:/var/lib/hooklog

  # Runs before the others, and generates whichever secrets are not there yet.
  secrets:
    <<: *image
    entrypoint: [node, /app/docker/secrets.js]
    environment:
      SECRETS_DIR: /secrets
      DATABASE_ADDRESS: postgres:5432
      NOTES_SECRET: ${HOOKLOG_SOURCE_NOTES_SECRET:-}
      ANYNOTE_SECRET: ${HOOKLOG_SOURCE_ANYNOTE_SECRET:-}
    volumes:
      - source-secrets:/secrets/sources
      - store-secrets:/secrets/store
      - admin-secrets:/secrets/admin
      - encryption-secrets:/secrets/encryption
    network_mode: none
    healthcheck: { disable: true }

  kafka:
    image: apache/kafka:4.1.1
    restart: unless-stopped
    stop_grace_period: 1m
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: 'false'
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      # Kafka counts on replicas to survive a power cut. A lone broker has to sync before it acknowledges.
      KAFKA_LOG_FLUSH_INTERVAL_MESSAGES: 1
    volumes: [kafka:/var/lib/kafka/data]
    healthcheck:
      <<: *checks
      test: [CMD, bash, -c, ': </dev/tcp/127.0.0.1/9092']

  # It keeps its schemas in a Kafka topic, so it needs no volume.
  registry:
    image: confluentinc/cp-schema-registry:8.1.0
    restart: unless-stopped
    environment:
      SCHEMA_REGISTRY_HOST_NAME: registry
      SCHEMA_REGISTRY_LISTENERS: http://0.0.0.0:8081
      SCHEMA_REGISTRY_KAFKASTORE_BOOTSTRAP_SERVERS: PLAINTEXT://kafka:9092
      SCHEMA_REGISTRY_KAFKASTORE_TOPIC_REPLICATION_FACTOR: 1
    depends_on:
      kafka: { condition: service_healthy }
    healthcheck:
      <<: *checks
      test: [CMD, bash, -c, ': </dev/tcp/127.0.0.1/8081']

  postgres:
    image: postgres:17-alpine
    restart: unless-stopped
    shm_size: 256m
    environment:
      POSTGRES_USER: hooklog
      POSTGRES_DB: hooklog
      POSTGRES_PASSWORD_FILE: /secrets/store/password
    volumes: [postgres:/var/lib/postgresql/data, store-secrets:/secrets/store:ro]
    depends_on:
      secrets: { condition: service_completed_successfully }
    healthcheck:
      <<: *checks
      test: [CMD, pg_isready, --host=127.0.0.1, --username=hooklog]

volumes:
  kafka:
  postgres:
  lake:
  source-secrets:
  store-secrets:
  admin-secrets:
  encryption-secrets:
