apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-{{ if .Values.renames }}options{{ else }}settings{{ end }}
data:
  first: one
  level: {{ if .Values.next }}debug{{ else }}info{{ end }}
  second: two
  third: three
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-text
data:
  text: |
    {{- range until 60 }}
    line {{ . }} is {{ if $.Values.next }}new{{ else }}old{{ end }}
    {{- end }}
  width: wide
