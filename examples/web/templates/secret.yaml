apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}
data:
  SESSION_KEY: {{ .Values.sessionKey | default (randAlphaNum 32) | b64enc }}
