{{- range $at := until (int (div .Values.objects 3)) }}
{{- $config := include "config" (list $ $at) }}
---
{{ $config }}
---
apiVersion: v1
kind: Secret
metadata: {name: app-{{ $at }}}
stringData: {password: {{ randAlphaNum 24 | quote }}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: app-{{ $at }}}
spec:
  selector: {matchLabels: {app: app-{{ $at }}}}
  template:
    metadata:
      labels:
        app: app-{{ $at }}
        helm.sh/chart: large-{{ $.Chart.Version }}
      annotations: {checksum/config: {{ sha256sum $config | quote }}}
    spec:
      containers:
        - name: main
          image: example.test/app:1
          envFrom: [configMapRef: {name: app-{{ $at }}}, secretRef: {name: app-{{ $at }}}]
{{- end }}
{{- define "config" -}}
apiVersion: v1
kind: ConfigMap
metadata:
  name: app-{{ last . }}
  labels:
    helm.sh/chart: large-{{ (first .).Chart.Version }}
data: {level: {{ mod (last .) 2 | eq 0 | ternary (first .).Values.level "info" }}}
{{- end }}
