{{- $pod := dict "root" . "name" "migrate" "tier" .Values.tiers.logic "keys" (list "mysql-url") }}
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ .Release.Name }}-migrate
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 3
  template:
    metadata:
      labels: {{- include "tidings.labels" $pod | nindent 8 }}
    spec:
      restartPolicy: Never
      {{- include "tidings.pod" $pod | nindent 6 }}
