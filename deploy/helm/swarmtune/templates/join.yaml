{{- $name := include "swarmtune.name" . -}}
# The coordinator's pod fills this in, and the workers mount it. No token passes through Helm.
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}-join
  labels:
    {{- include "swarmtune.labels" . | nindent 4 }}
type: Opaque
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}-publisher
  labels:
    {{- include "swarmtune.labels" . | nindent 4 }}
data:
  publish-join-file: |
    {{- .Files.Get "files/publish-join-file" | trim | nindent 4 }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}-coordinator
  labels:
    {{- include "swarmtune.labels" . | nindent 4 }}
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}-publisher
  labels:
    {{- include "swarmtune.labels" . | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [{{ $name }}-join]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}-publisher
  labels:
    {{- include "swarmtune.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ $name }}-publisher
subjects:
  - kind: ServiceAccount
    name: {{ $name }}-coordinator
    namespace: {{ .Release.Namespace | quote }}
