{{- /* The private ports have a Service of their own, so that making the public ones reachable exposes nothing else. */}}
{{- range list
  (dict "suffix" "ws" "name" "connect" "ports" (dict "http" 7700))
  (dict "suffix" "http" "name" "logic" "ports" (dict "http" 7701))
  (dict "suffix" "private" "name" "logic" "ports" (dict "grpc" 7702 "admin" 7703)) }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $.Release.Name }}-{{ .suffix }}
spec:
  selector: {{- include "tidings.labels" (dict "root" $ "name" .name) | nindent 4 }}
  ports:
    {{- range $name, $port := .ports }}
    - { name: {{ $name }}, port: {{ $port }} }
    {{- end }}
{{- end }}
