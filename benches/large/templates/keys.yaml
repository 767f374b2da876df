apiVersion: v1
kind: ConfigMap
metadata:
  name: settings
data:
  {{- range until (int .Values.keys) }}
  setting-{{ . }}: {{ $.Values.level }}-{{ . }}
  {{- end }}
