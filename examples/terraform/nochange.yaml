# `helm nochange pin RELEASE CHART --for terraform` prints these rules for your chart.
# Name single keys. A rule for all of `data` would also undo your own change to any other key.
keep:
  - kind: Secret
    name: web
    path: data.SESSION_KEY
