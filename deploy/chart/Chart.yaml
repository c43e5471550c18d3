apiVersion: v2
name: davit
description: Runs a Davit plugin of any kind, or a node agent, on every node.
version: 0.2.0
kubeVersion: ">=1.34.0-0"
