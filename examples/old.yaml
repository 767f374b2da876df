---
# Source: web/templates/config.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: web
  labels:
    app.kubernetes.io/instance: web
    helm.sh/chart: web-1.0.0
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
    helm.sh/chart: web-1.0.0
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/instance: web
  template:
    metadata:
      labels:
        app.kubernetes.io/instance: web
        helm.sh/chart: web-1.0.0
      annotations:
        checksum/config: 7217798870653a881b1c38f20c44cc2038acec78b9e687868e1837863dd58364
    spec:
      containers:
        - name: web
          image: example.test/web:2.4.0
          envFrom:
            - configMapRef:
                name: web
            - secretRef:
                name: web
