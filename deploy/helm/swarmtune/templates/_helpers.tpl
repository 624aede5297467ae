{{/* The start of every object's name. It leaves room for "-coordinator" and KEDA's "keda-hpa-". */}}
{{- define "swarmtune.name" -}}
{{- $name := ternary .Release.Name (printf "%s-swarmtune" .Release.Name) (contains "swarmtune" .Release.Name) -}}
{{- $name | trunc 47 | trimSuffix "-" -}}
{{- end -}}

{{- define "swarmtune.selector" -}}
app.kubernetes.io/name: swarmtune
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "swarmtune.labels" -}}
{{ include "swarmtune.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end -}}

{{- define "swarmtune.image" -}}
{{ required "set image.repository to where you pushed the images" .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end -}}

{{- define "swarmtune.databaseSecret" -}}
{{ required "set database.secret to a Secret whose key `url` is a PostgreSQL URL" .Values.database.secret }}
{{- end -}}

{{/* What every container has. */}}
{{- define "swarmtune.container" -}}
imagePullPolicy: {{ .Values.image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
{{- end -}}

{{/* What every pod has. It takes a list: the chart's context, and the component's values. */}}
{{- define "swarmtune.pod" -}}
{{- $values := (first .).Values -}}
automountServiceAccountToken: false
# A Service's variables could be taken for swarmtune's own.
enableServiceLinks: false
securityContext:
  {{- toYaml $values.podSecurityContext | nindent 2 }}
{{- with $values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ . | quote }}
  {{- end }}
{{- end }}
{{- range $key, $value := pick (last .) "affinity" "nodeSelector" "priorityClassName" "runtimeClassName" "tolerations" }}
{{- if $value }}
{{ toYaml (dict $key $value) }}
{{- end }}
{{- end }}
{{- end -}}
