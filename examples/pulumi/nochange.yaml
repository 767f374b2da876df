# `helm nochange pin RELEASE CHART --for pulumi` prints these rules for your chart.
keep:
  - kind: Secret
    name: web
    path: data.SESSION_KEY
