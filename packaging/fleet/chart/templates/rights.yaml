apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "p2b.name" . }}
  labels: {{- include "p2b.labels" . | nindent 4 }}
  annotations: {{- toYaml .Values.serviceAccountAnnotations | nindent 4 }}
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ .Release.Namespace }}-{{ include "p2b.name" . }}
  labels: {{- include "p2b.labels" . | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ .Release.Namespace }}-{{ include "p2b.name" . }}
  labels: {{- include "p2b.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ .Release.Namespace }}-{{ include "p2b.name" . }}
subjects:
  - kind: ServiceAccount
    name: {{ include "p2b.name" . }}
    namespace: {{ .Release.Namespace }}
