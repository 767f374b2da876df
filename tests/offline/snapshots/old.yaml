apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  template:
    metadata:
      labels: {helm.sh/chart: shop-1.0.0}
    spec:
      containers:
        - name: main
          image: example.test/shop:7
          env: [{name: DB_PW, value: walrus-1}]
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: worker
spec:
  template:
    metadata:
      labels: {helm.sh/chart: shop-1.0.0}
    spec:
      containers:
        - name: main
          image: example.test/shop:7
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: cache
spec:
  template:
    metadata:
      labels: {helm.sh/chart: shop-1.0.0}
    spec:
      containers:
        - name: main
          image: example.test/cache:3
---
apiVersion: v1
kind: ConfigMap
metadata: {name: shop}
data:
  shop.ini: |
    smtp_password = otter-5533
    smtp_port = 25
---
apiVersion: v1
kind: Secret
metadata: {name: shop}
stringData: {token: osprey-11}
---
apiVersion: v1
kind: Service
metadata: {name: legacy}
