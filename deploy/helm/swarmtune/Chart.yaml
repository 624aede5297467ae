apiVersion: v2
name: swarmtune
description: A coordinator and workers that search for neural networks with particle swarms
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.25.0-0"
