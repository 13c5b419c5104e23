{{- define "p2b.name" -}}
{{ .Release.Name | trunc 40 | trimSuffix "-" }}
{{- end }}

{{- define "p2b.labels" -}}
app.kubernetes.io/name: p2b
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "p2b.image" -}}
image: {{ required "set image to what make-image wrote" .Values.image | quote }}
imagePullPolicy: {{ .Values.imagePullPolicy }}
{{- end }}

{{- define "p2b.remote" -}}
{{ required "set remote to where the pieces go, as rclone names it" .Values.remote | quote }}
{{- end }}

{{/* For the containers that reach the network. No process of a node has this user. */}}
{{- define "p2b.rcloneContainer" -}}
{{ include "p2b.image" . }}
{{- with .Values.rcloneSecret }}
envFrom:
  - secretRef: {name: {{ quote . }}}
{{- end }}
securityContext:
  runAsNonRoot: true
  runAsUser: 64532
  runAsGroup: 64532
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
  seccompProfile: {type: RuntimeDefault}
{{- end }}
