apiVersion: v2
name: web
description: A small chart with the usual sources of churn
version: 1.0.0
appVersion: "2.4.0"
