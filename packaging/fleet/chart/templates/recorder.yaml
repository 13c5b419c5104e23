apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ include "p2b.name" . }}
  labels: {{- include "p2b.labels" . | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "p2b.labels" . | nindent 6 }}
      app.kubernetes.io/component: recorder
  template:
    metadata:
      labels:
        {{- include "p2b.labels" . | nindent 8 }}
        app.kubernetes.io/component: recorder
    spec:
      serviceAccountName: {{ include "p2b.name" . }}
      hostPID: true
      hostNetwork: {{ .Values.hostNetwork }}
      dnsPolicy: {{ ternary "ClusterFirstWithHostNet" "ClusterFirst" .Values.hostNetwork }}
      nodeSelector: {{- toYaml .Values.nodeSelector | nindent 8 }}
      tolerations: {{- toYaml .Values.tolerations | nindent 8 }}
      imagePullSecrets: {{- toYaml .Values.imagePullSecrets | nindent 8 }}
      # As a sidecar it is ended after the recorder, and so can send the last piece.
      initContainers:
        - name: rclone
          restartPolicy: Always
          {{- include "p2b.rcloneContainer" . | nindent 10 }}
          command:
            - sh
            - -c
            - |
              trap 'p2b-ship send /spool "$REMOTE"; exit' TERM
              while true; do
                  p2b-ship pods "$NODE" /pods/pods.json
                  sleep {{ int .Values.sendEverySeconds }}
              done &
              while true; do
                  p2b-ship send /spool "$REMOTE"
                  sleep {{ int .Values.sendEverySeconds }} &
                  wait $!
              done
          env:
            - name: NODE
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
            - {name: REMOTE, value: {{ include "p2b.remote" . }}}
            - {name: RCLONE_CONFIG, value: /dev/null}
          resources: {{- toYaml .Values.senderResources | nindent 12 }}
          volumeMounts:
            - {name: spool, mountPath: /spool}
            - {name: pods, mountPath: /pods}
            - name: account
              mountPath: /var/run/secrets/kubernetes.io/serviceaccount
              readOnly: true
      containers:
        - name: recorder
          {{- include "p2b.image" . | nindent 10 }}
          command:
            - p2b-record
            - --spool=/spool
            - {{ printf "--spool-limit=%s" .Values.spoolLimit | quote }}
            - --max-memory=64M
            - --pods=/pods/pods.json
            - --label=host=$(NODE)
            {{- with .Values.duty }}
            - {{ printf "--duty=%s" . | quote }}
            {{- end }}
            {{- range $key, $value := .Values.podLabels }}
            - {{ printf "--pod-label=%s=%v" $key $value | quote }}
            {{- end }}
            {{- range .Values.cgroups }}
            - {{ printf "--cgroup=%s" . | quote }}
            {{- end }}
            {{- range $key, $value := .Values.labels }}
            - {{ printf "--label=%s=%v" $key $value | quote }}
            {{- end }}
            {{- if .Values.textfileDirectory }}
            - --metrics=/metrics/p2b.prom
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            - name: NODE
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
          resources: {{- toYaml .Values.recorderResources | nindent 12 }}
          securityContext:
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
              add:
                - SYS_PTRACE # to stop threads
                - DAC_READ_SEARCH # to read other users' memory and binaries
                - PERFMON # for branch hardware, and for timers
                - SYS_NICE # to keep stops short
            seccompProfile: {type: RuntimeDefault}
            # The runtime's profile and label let a container trace only those that have the same.
            seLinuxOptions: {type: spc_t}
            appArmorProfile: {type: Unconfined}
          volumeMounts:
            - {name: spool, mountPath: /spool}
            - {name: pods, mountPath: /pods, readOnly: true}
            - {name: cgroups, mountPath: /sys/fs/cgroup, readOnly: true}
            {{- if .Values.textfileDirectory }}
            - {name: metrics, mountPath: /metrics}
            {{- end }}
      volumes:
        - {name: spool, emptyDir: {}}
        - {name: pods, emptyDir: {medium: Memory}}
        - {name: cgroups, hostPath: {path: /sys/fs/cgroup, type: Directory}}
        {{- with .Values.textfileDirectory }}
        - {name: metrics, hostPath: {path: {{ quote . }}, type: DirectoryOrCreate}}
        {{- end }}
        - name: account
          projected:
            sources:
              - serviceAccountToken: {path: token}
              - configMap: {name: kube-root-ca.crt}
