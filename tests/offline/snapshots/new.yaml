apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  template:
    metadata:
      labels: {helm.sh/chart: shop-1.1.0}
    spec:
      containers:
        - name: main
          image: example.test/shop:8
          env: [{name: DB_PW, value: heron-2}]
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: worker
spec:
  template:
    metadata:
      labels: {helm.sh/chart: shop-1.1.0}
    spec:
      containers:
        - name: main
          image: example.test/shop:8
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: cache
spec:
  template:
    metadata:
      labels: {helm.sh/chart: shop-1.1.0}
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
    smtp_port = 587
---
apiVersion: v1
kind: Secret
metadata: {name: shop}
stringData: {token: marten-22}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: hooks}
data: {chat: "https://chat.example.test/hooks/Lq81VxTr0bNz5KwYd3Hs"}
