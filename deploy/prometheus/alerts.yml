# Alert rules for hooklog. They expect every process's admin port to be scraped as the job "hooklog".
# Every API process reports the same installation-wide gauges, hence max and min rather than sum.
groups:
  - name: hooklog-ingest
    rules:
      - alert: HooklogProcessDown
        expr: up{job="hooklog"} == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: 'hooklog at {{ $labels.instance }} does not answer'

      - alert: HooklogIngestErrors
        expr: sum by (source) (increase(hooklog_ingest_requests_total{outcome=~"unavailable|overloaded"}[2m])) > 0
        for: 3m
        labels: { severity: critical }
        annotations:
          summary: 'Webhooks to {{ $labels.source }} are answered 503'
          description: The log is away or too slow. Providers retry for a few hours at most.

      - alert: HooklogRejections
        expr: sum by (source, outcome) (increase(hooklog_ingest_requests_total{outcome=~"mismatch|unauthorized|stale|too_large"}[15m])) > 0
        labels: { severity: warning }
        annotations:
          summary: 'Webhooks to {{ $labels.source }} are rejected: {{ $labels.outcome }}'
          description: The notes provider never sends a rejected event again. The quarantine keeps only a mismatch or a stale one.

      - alert: HooklogSecretWrong
        expr: max by (source) (hooklog_quarantine_in_a_row) >= 5
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: 'No recent webhook to {{ $labels.source }} had a valid signature'
          description: If the secret changed at the provider, set the new one and run "hooklog rejected retry".

      - alert: HooklogConfigRefused
        expr: min(hooklog_config_valid) == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: A change to hooklog's configuration is refused
          description: The last good one still serves, but a restart would fail. Run "hooklog check".

      - alert: HooklogQuarantineDropping
        expr: sum by (source) (increase(hooklog_quarantine_requests_total{outcome=~"over_size|over_rate|unavailable"}[15m])) > 0
        labels: { severity: critical }
        annotations:
          summary: 'Rejected webhooks to {{ $labels.source }} cannot be kept'
          description: Any that were genuine are lost, unless "hooklog catchup" can read them from the provider.

      - alert: HooklogSourceSilent
        expr: time() - max by (source) (hooklog_source_last_event_timestamp_seconds) > 24 * 3600
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: 'Source {{ $labels.source }} has sent nothing for a day'
          description: Its provider may have disabled the webhook after an outage.

  - name: hooklog-consumers
    rules:
      # The gauges are left out while the store or the log cannot be read, which would silence the rules below.
      - alert: HooklogStateUnknown
        expr: absent(hooklog_consumer_running)
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: No API process can read the state of the consumers

      - alert: HooklogConsumerStopped
        expr: max by (consumer) (hooklog_consumer_running) == 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: 'Consumer {{ $labels.consumer }} is not running'
          description: '"hooklog status" says why.'

      - alert: HooklogGenerationHeld
        expr: max by (consumer) (hooklog_consumer_held) == 1
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: 'A build of {{ $labels.consumer }} is held'
          description: '"hooklog status" says why. Promote or discard it.'

      - alert: HooklogConsumerLag
        expr: max by (consumer) (hooklog_consumer_lag) > 10000
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: 'Consumer {{ $labels.consumer }} is more than 10,000 records behind'

      - alert: HooklogDeadLetters
        expr: max by (consumer) (hooklog_consumer_dead_letters) > max by (consumer) (min_over_time(hooklog_consumer_dead_letters[1h]))
        labels: { severity: warning }
        annotations:
          summary: 'Consumer {{ $labels.consumer }} has new dead letters'

      - alert: HooklogUploadsStuck
        expr: max by (source) (hooklog_uploads_stuck) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: 'Uploads of {{ $labels.source }} have been pending for over an hour'
          description: '"hooklog catchup" asks the provider for the events that never arrived.'

      # Keep it well above HOOKLOG_SINK_FLUSH_SECONDS.
      - alert: HooklogSinkStalled
        expr: max(hooklog_sink_oldest_waiting_seconds) > 3600
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Events have waited over an hour to be written as Parquet
          description: The sink's destination may be away or full. The rows wait in the store.

  - name: hooklog-subscriptions
    rules:
      - alert: HooklogSubscriptionFailing
        expr: max by (subscription, source) (hooklog_subscription_failing) == 1
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: 'No attempt to subscription {{ $labels.subscription }} has succeeded for 15 minutes'

      - alert: HooklogSubscriptionDisabled
        expr: max(hooklog_subscriptions{status="failed"}) > 0
        labels: { severity: critical }
        annotations:
          summary: A subscription was disabled after repeated failures
          description: Its events wait until it is resumed.

      # It goes on firing after the subscriber has recovered, until someone acts.
      - alert: HooklogEventsUndelivered
        expr: max by (subscription, source) (hooklog_subscription_undelivered) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: 'Subscription {{ $labels.subscription }} lacks {{ $value }} events whose delivery failed for good'
          description: Fix the subscriber, then press Retry now in the console. Or write the events off.

      # A key is blocked from its first failed attempt, so this leaves time for the early retries.
      - alert: HooklogKeysBlocked
        expr: max by (subscription, source) (hooklog_subscription_blocked_keys) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: 'Subscription {{ $labels.subscription }} has had blocked keys for 15 minutes'
          description: Later events of those keys wait. The console shows which event holds up each, to retry or skip.
