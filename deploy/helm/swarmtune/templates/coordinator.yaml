{{- $name := include "swarmtune.name" . -}}
{{- $coordinator := .Values.coordinator -}}
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}-coordinator
  labels:
    {{- include "swarmtune.labels" . | nindent 4 }}
  {{- with $coordinator.service.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ $coordinator.service.type }}
  selector:
    {{- include "swarmtune.selector" . | nindent 4 }}
    app.kubernetes.io/component: coordinator
  ports:
    # Tokens pin the coordinator's key, so no proxy may end this TLS.
    - name: tls-grpc
      port: {{ $coordinator.service.port }}
      targetPort: grpc
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}-coordinator
  labels:
    {{- include "swarmtune.labels" . | nindent 4 }}
spec:
  replicas: {{ $coordinator.replicas }}
  # Workers train on through the gap, and two releases never share the database.
  strategy:
    type: Recreate
  selector:
    matchLabels:
      {{- include "swarmtune.selector" . | nindent 6 }}
      app.kubernetes.io/component: coordinator
  template:
    metadata:
      labels:
        {{- include "swarmtune.labels" . | nindent 8 }}
        app.kubernetes.io/component: coordinator
      annotations:
        kubectl.kubernetes.io/default-container: coordinator
        checksum/publisher: {{ .Files.Get "files/publish-join-file" | sha256sum }}
        {{- with $coordinator.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      {{- include "swarmtune.pod" (list . $coordinator) | nindent 6 }}
      serviceAccountName: {{ $name }}-coordinator
      containers:
        - name: coordinator
          image: {{ include "swarmtune.image" . | quote }}
          {{- include "swarmtune.container" . | nindent 10 }}
          args:
            - coordinator
            - --listen=0.0.0.0:7700
            - --advertise={{ $name }}-coordinator.{{ .Release.Namespace }}.svc:{{ $coordinator.service.port }}
            - --join-file=/run/swarmtune/join.json
            - --metrics=0.0.0.0:7701
            - --json
            {{- range $coordinator.extraArgs }}
            - {{ . | quote }}
            {{- end }}
          env:
            - name: HOME
              value: /var/lib/swarmtune
            - name: SWARMTUNE_DB
              valueFrom:
                secretKeyRef:
                  name: {{ include "swarmtune.databaseSecret" . | quote }}
                  key: url
            {{- if .Values.database.caSecret }}
            - name: PGSSLROOTCERT
              value: /etc/swarmtune/database/ca.crt
            {{- end }}
          ports:
            - {name: grpc, containerPort: 7700}
            - {name: metrics, containerPort: 7701}
          # It answers once the tables are up to date.
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 2
            failureThreshold: 300
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            timeoutSeconds: 5
          resources:
            {{- toYaml $coordinator.resources | nindent 12 }}
          volumeMounts:
            - {name: home, mountPath: /var/lib/swarmtune}
            - {name: join, mountPath: /run/swarmtune}
            {{- if .Values.database.caSecret }}
            - {name: database-ca, mountPath: /etc/swarmtune/database, readOnly: true}
            {{- end }}
        - name: publisher
          image: {{ include "swarmtune.image" . | quote }}
          {{- include "swarmtune.container" . | nindent 10 }}
          command:
            - bash
            - /etc/swarmtune/publisher/publish-join-file
            - /run/swarmtune/join.json
            - {{ $name }}-join
            - /run/kubernetes
          resources:
            requests: {cpu: 10m, memory: 16Mi}
            limits: {memory: 64Mi}
          volumeMounts:
            - {name: join, mountPath: /run/swarmtune, readOnly: true}
            - {name: publisher, mountPath: /etc/swarmtune/publisher, readOnly: true}
            - {name: credentials, mountPath: /run/kubernetes, readOnly: true}
      volumes:
        - name: home
          emptyDir: {}
        - name: join
          emptyDir: {medium: Memory, sizeLimit: 1Mi}
        - name: publisher
          configMap:
            name: {{ $name }}-publisher
        # The service account is mounted by hand, so that the container with open ports lacks it.
        - name: credentials
          projected:
            sources:
              - serviceAccountToken: {path: token}
              - configMap: {name: kube-root-ca.crt}
              - downwardAPI:
                  items:
                    - path: namespace
                      fieldRef: {fieldPath: metadata.namespace}
        {{- with .Values.database.caSecret }}
        - name: database-ca
          secret:
            secretName: {{ . | quote }}
            items:
              - {key: ca.crt, path: ca.crt}
        {{- end }}
