image:
  repository: example.test/web
  tag: "2.4.0"
replicas: 2
logLevel: info
# Drawn anew on every render while it is empty.
sessionKey: ""
