{{- $name := include "swarmtune.name" . -}}
{{- $worker := .Values.worker -}}
{{- $resources := deepCopy ($worker.resources | default dict) -}}
{{- if $worker.gpus -}}
{{- $resources = merge $resources (dict "limits" (dict $worker.gpuResource $worker.gpus)) -}}
{{- end -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}-worker
  labels:
    {{- include "swarmtune.labels" . | nindent 4 }}
spec:
  {{- if not .Values.autoscaling.enabled }}
  replicas: {{ $worker.replicas }}
  {{- end }}
  # A new pod needs an old one's GPU, and a coordinator refuses workers of another release.
  strategy:
    type: Recreate
  selector:
    matchLabels:
      {{- include "swarmtune.selector" . | nindent 6 }}
      app.kubernetes.io/component: worker
  template:
    metadata:
      labels:
        {{- include "swarmtune.labels" . | nindent 8 }}
        app.kubernetes.io/component: worker
      annotations:
        # Its volumes hold only copies, so they need not keep a node alive.
        cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes: home,tmp
        {{- with $worker.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      {{- include "swarmtune.pod" (list . $worker) | nindent 6 }}
      containers:
        # It has no probes, since it opens no port. It restarts a training that hangs by itself.
        - name: worker
          image: "{{ include "swarmtune.image" . }}{{ if $worker.gpus }}-cuda{{ end }}"
          {{- include "swarmtune.container" . | nindent 10 }}
          args:
            - worker
            - --join-file=/run/swarmtune/join.json
            - --device={{ if $worker.gpus }}cuda{{ else }}cpu{{ end }}
            - --slots={{ $worker.slots }}
            - --threads={{ $worker.threads }}
            - --json
            {{- range $worker.extraArgs }}
            - {{ . | quote }}
            {{- end }}
          env:
            - name: HOME
              value: /var/lib/swarmtune
          resources:
            {{- toYaml $resources | nindent 12 }}
          volumeMounts:
            - {name: home, mountPath: /var/lib/swarmtune}
            - {name: tmp, mountPath: /tmp}
            - {name: join, mountPath: /run/swarmtune, readOnly: true}
      volumes:
        - name: home
          emptyDir:
            sizeLimit: {{ $worker.cacheSize | quote }}
        - name: tmp
          emptyDir: {}
        - name: join
          secret:
            secretName: {{ $name }}-join
            defaultMode: 288 # 0440
