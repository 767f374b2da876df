apiVersion: v2
name: shop
description: Changes in many ways at once when `next` is set, so that two diffs of it can be compared.
version: 1.0.0
