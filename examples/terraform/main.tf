# A release whose generated values, and whose pods, outlive a changed value or a new chart version.

terraform {
  required_providers {
    helm = { source = "hashicorp/helm", version = "~> 3.1" }
  }
}

variable "kubeconfig" { type = string }
variable "kube_context" { type = string }
variable "namespace" { type = string }
variable "chart" { type = string }

variable "replicas" {
  type    = number
  default = 2
}

variable "values_files" {
  type    = list(string)
  default = []
}

variable "compare_manifests" {
  type    = bool
  default = false
}

variable "nochange" {
  description = "The path of helm-nochange, or null for no post-renderer."
  type        = string
  default     = "helm-nochange"
}

provider "helm" {
  kubernetes  = { config_path = var.kubeconfig, config_context = var.kube_context }
  experiments = { manifest = var.compare_manifests }
}

resource "helm_release" "web" {
  name      = "web"
  namespace = var.namespace
  chart     = var.chart
  values    = concat([yamlencode({ replicas = var.replicas })], [for path in var.values_files : file(path)])
  wait      = false

  # The provider tells a post-renderer nothing, so the release and the cluster are named again.
  postrender = var.nochange == null ? null : {
    binary_path = var.nochange
    args = [
      "post-render", "--release", "web", "--namespace", var.namespace,
      "--kubeconfig", var.kubeconfig, "--kube-context", var.kube_context,
      "--rules", "${path.module}/nochange.yaml", "--report", "nochange.jsonl",
    ]
  }
}
