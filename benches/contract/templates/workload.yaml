apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
  labels:
    app: shop
spec:
  replicas: 1
  selector:
    matchLabels:
      app: shop
  template:
    metadata:
      labels:
        app: shop
        helm.sh/chart: shop-{{ .Chart.Version }}
    spec:
      containers:
      - name: main
        image: example.test/shop:{{ .Values.tag }}
        args:
        - serve
        {{- if .Values.next }}
        - --verbose
        resources:
          limits:
            cpu: 500m
            memory: 64Mi
        {{- else }}
        securityContext:
          runAsNonRoot: true
          runAsUser: 1000
        {{- end }}
        env:
        {{- if .Values.next }}
        - name: COLOUR
          value: blue
        {{- end }}
        - name: MODE
          value: plain
