image:
  repository: example.test/web
  tag: "2.4.0"
replicas: 2
logLevel: info
# While this is empty, the chart generates a new key on every render.
sessionKey: ""
