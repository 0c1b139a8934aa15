apiVersion: v2
name: rouse
description: Scale HTTP workloads to zero with KEDA, and wake them on a request.
type: application
# `make dist` sets both versions from the git tag.
version: 0.0.0-dev
appVersion: v0.0.0-dev
keywords: [keda, autoscaling, scale-to-zero, http]
