# `helm nochange pin RELEASE CHART --for terraform` prints these rules for your chart.
keep:
  - kind: Secret
    path: data
  - kind: Deployment
    path: spec.template.metadata.annotations.checksum/secret
