apiVersion: v2
name: koptan
description: A Kubernetes operator that turns a git push into a running app.
type: application
version: 0.3.0
appVersion: 0.3.0
kubeVersion: ">=1.30.0-0"
home: https://github.com/felukka/koptan
keywords: [git, build, buildah, deploy, operator]
