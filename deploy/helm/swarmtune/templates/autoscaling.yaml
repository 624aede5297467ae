{{- if .Values.autoscaling.enabled -}}
{{- $name := include "swarmtune.name" . -}}
{{- $scaling := .Values.autoscaling -}}
{{- if gt (int $scaling.minReplicas) (int $scaling.maxReplicas) -}}
{{- fail "autoscaling.minReplicas is above autoscaling.maxReplicas" -}}
{{- end -}}
apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
metadata:
  name: {{ $name }}-database
  labels:
    {{- include "swarmtune.labels" . | nindent 4 }}
spec:
  secretTargetRef:
    - parameter: connection
      name: {{ $scaling.databaseSecret | default (include "swarmtune.databaseSecret" .) | quote }}
      key: url
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: {{ $name }}-worker
  labels:
    {{- include "swarmtune.labels" . | nindent 4 }}
spec:
  scaleTargetRef:
    name: {{ $name }}-worker
  minReplicaCount: {{ $scaling.minReplicas }}
  maxReplicaCount: {{ $scaling.maxReplicas }}
  cooldownPeriod: {{ $scaling.scaleDownSeconds }}
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        scaleDown:
          stabilizationWindowSeconds: {{ $scaling.scaleDownSeconds }}
  triggers:
    - type: postgresql
      authenticationRef:
        name: {{ $name }}-database
      metadata:
        # Running trials count too, or the pods that train them would be taken away.
        query: SELECT queued + running FROM queue_depth
        targetQueryValue: {{ mul .Values.worker.slots (max .Values.worker.gpus 1) | quote }}
{{- end }}
