---
# Source: web/templates/config.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: web
  labels:
    app.kubernetes.io/instance: web
    helm.sh/chart: web-1.0.1
data:
  LOG_LEVEL: "info"
---
# Source: web/templates/deployment.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  labels:
    app.kubernetes.io/instance: web
    helm.sh/chart: web-1.0.1
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/instance: web
  template:
    metadata:
      labels:
        app.kubernetes.io/instance: web
        helm.sh/chart: web-1.0.1
      annotations:
        checksum/config: 7e4fd99c903a7471b48ff3378967d8cd6e8350fd67a9d1cadae03b63839a59df
    spec:
      containers:
        - name: web
          image: example.test/web:2.4.0
          envFrom:
            - configMapRef:
                name: web
            - secretRef:
                name: web
