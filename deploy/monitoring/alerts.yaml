groups:
  - name: tidings
    rules:
      - alert: TidingsNodeNotReady
        expr: tidings_ready == 0
        for: 3m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} is still waiting for a service. Its log says which."
      - alert: TidingsCallsFailing
        expr: sum by (reason) (rate(tidings_logic_refusals_total{reason=~"UNAVAILABLE|INTERNAL"}[2m])) > 0.1
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "Calls fail with {{ $labels.reason }}. Run: tidings status"
      - alert: TidingsOverloaded
        expr: sum(rate(tidings_logic_refusals_total{reason="OVERLOADED"}[2m])) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Logic refuses calls, because it or the database cannot keep up.
      - alert: TidingsOutboxStuck
        expr: max(tidings_logic_outbox_age_seconds) > 30
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: Messages are stored but not delivered or notified, because RabbitMQ does not take them.
      - alert: TidingsNothingDelivered
        expr: sum(rate(tidings_logic_batch_size_count[5m])) > 0.1 unless sum(rate(tidings_push_delivery_seconds_count[5m])) > 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: Logic commits, and no push node delivers.
      - alert: TidingsQueueLag
        expr: histogram_quantile(0.9, sum by (le, lane) (rate(tidings_push_queue_lag_seconds_bucket[2m]))) > 2
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "The {{ $labels.lane }} lane is behind. Add push nodes."
      - alert: TidingsDeadLetters
        expr: sum(increase(tidings_push_dead_letters_total[15m])) > 0
        labels: { severity: warning }
        annotations:
          summary: "Push could not handle a batch. Run: tidings dead-letters list"
      - alert: TidingsNotificationsFailing
        expr: sum by (provider) (rate(tidings_push_notifications_total{outcome=~"refused|abandoned"}[10m])) > 0.1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.provider }} does not take notifications. Run: tidings notify-test <user>"
      - alert: TidingsFeedBehind
        expr: max(tidings_logic_feed_oldest_seconds) > 300
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: A backend is not confirming its feed.
      - alert: TidingsDependencyFailing
        expr: max by (dependency) (tidings_dependency_failing) == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "The {{ $labels.dependency }} is failing. Run: tidings status"
