{{- if .Values.next }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ .Release.Name }}-comes
{{- else }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-goes
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ .Release.Name }}-stays
  annotations:
    helm.sh/resource-policy: keep
{{- end }}
{{- if .Values.adopts }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: found
data:
  owner: chart
{{- end }}
{{- if .Capabilities.APIVersions.Has "absent.example/v1" }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: for-kubernetes-{{ .Capabilities.KubeVersion.Minor }}
{{- end }}
