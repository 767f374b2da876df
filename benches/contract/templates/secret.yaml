apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}
data:
  colour: {{ ternary "ultramarine" "vermilion" .Values.next | b64enc }}
  shape: {{ b64enc "trapezoid" }}
