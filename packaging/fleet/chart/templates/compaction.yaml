apiVersion: batch/v1
kind: CronJob
metadata:
  name: {{ include "p2b.name" . }}-compact
  labels: {{- include "p2b.labels" . | nindent 4 }}
spec:
  schedule: {{ quote .Values.compaction.schedule }}
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 1
      activeDeadlineSeconds: {{ int .Values.compaction.deadlineSeconds }}
      template:
        metadata:
          labels:
            {{- include "p2b.labels" . | nindent 12 }}
            app.kubernetes.io/component: compaction
        spec:
          serviceAccountName: {{ include "p2b.name" . }}
          restartPolicy: Never
          hostNetwork: {{ .Values.hostNetwork }}
          dnsPolicy: {{ ternary "ClusterFirstWithHostNet" "ClusterFirst" .Values.hostNetwork }}
          nodeSelector: {{- toYaml .Values.compaction.nodeSelector | nindent 12 }}
          tolerations: {{- toYaml .Values.compaction.tolerations | nindent 12 }}
          imagePullSecrets: {{- toYaml .Values.imagePullSecrets | nindent 12 }}
          containers:
            - name: compact
              {{- include "p2b.rcloneContainer" . | nindent 14 }}
              command: [p2b-ship, compact, {{ include "p2b.remote" . }}, {{ quote .Values.compaction.age }}]
              env:
                - {name: RCLONE_CONFIG, value: /dev/null}
              resources: {{- toYaml .Values.compaction.resources | nindent 16 }}
              volumeMounts:
                - {name: work, mountPath: /tmp}
          volumes:
            - {name: work, emptyDir: {}}
