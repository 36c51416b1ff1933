{{- if .Values.ingress.enabled }}
{{- $host := (urlParse .Values.publicUrl).hostname }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: {{ .Release.Name }}
  annotations: {{ toJson .Values.ingress.annotations }}
spec:
  {{- with .Values.ingress.className }}
  ingressClassName: {{ . }}
  {{- end }}
  {{- with .Values.ingress.tlsSecretName }}
  tls:
    - { hosts: [{{ $host }}], secretName: {{ . }} }
  {{- end }}
  rules:
    - host: {{ $host }}
      http:
        paths:
          - path: /ws
            pathType: Exact
            backend:
              service: { name: {{ .Release.Name }}-ws, port: { name: http } }
          - path: /v1
            pathType: Prefix
            backend:
              service: { name: {{ .Release.Name }}-http, port: { name: http } }
{{- end }}
