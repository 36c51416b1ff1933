{{- $keys := dict
  "connect" (list "redis-url" "cluster-secret")
  "logic" (list "redis-url" "cluster-secret" "amqp-url" "mysql-url" "jwt-secret" "api-key")
  "push" (list "redis-url" "cluster-secret" "amqp-url") }}
{{- $scheme := ternary "HTTP" "HTTPS" (empty .Values.privateTlsSecretName) }}
{{- range $name, $tier := .Values.tiers }}
{{- $pod := dict "root" $ "name" $name "tier" $tier "keys" (get $keys $name) }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $.Release.Name }}-{{ $name }}
  labels: {{- include "tidings.labels" $pod | nindent 4 }}
spec:
  replicas: {{ $tier.replicas }}
  strategy:
    rollingUpdate: { maxSurge: 1, maxUnavailable: 0 }
  selector:
    matchLabels: {{- include "tidings.labels" $pod | nindent 6 }}
  template:
    metadata:
      labels: {{- include "tidings.labels" $pod | nindent 8 }}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "7703"
        prometheus.io/scheme: {{ lower $scheme }}
    spec:
      terminationGracePeriodSeconds: 35
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "tidings.labels" $pod | nindent 14 }}
      {{- include "tidings.pod" $pod | nindent 6 }}
          lifecycle:
            # Gives the Service time to stop sending new connections here.
            preStop: { exec: { command: [sleep, "3"] } }
          readinessProbe:
            httpGet: { path: /readyz, port: 7703, scheme: {{ $scheme }} }
            periodSeconds: 2
            timeoutSeconds: 2
          livenessProbe:
            httpGet: { path: /healthz, port: 7703, scheme: {{ $scheme }} }
            initialDelaySeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $.Release.Name }}-{{ $name }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- include "tidings.labels" $pod | nindent 6 }}
{{- end }}
