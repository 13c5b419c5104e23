apiVersion: v2
name: p2b
description: Records profiles of selected pods, and keeps them in an object store for the next build
type: application
version: 0.1.0
appVersion: "0.1.0"
kubeVersion: ">=1.30.0-0"
