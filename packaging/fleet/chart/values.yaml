# What make-image wrote, in a registry of yours. Required.
image: ""
imagePullPolicy: IfNotPresent
imagePullSecrets: []

# Where the pieces go, as rclone names it: store:bucket/pieces, say. Required.
remote: ""
# A Secret whose keys are rclone's variables, such as RCLONE_CONFIG_STORE_TYPE.
rcloneSecret: ""
# For stores that sign a pod in by its service account.
serviceAccountAnnotations: {}

# A pod is recorded if it has all of these labels. To drop the default one, set it to null.
podLabels:
  p2b/record: "true"
# So is each cgroup that matches one of these patterns.
cgroups: []
duty: 10s/10m
# For each piece, besides host, namespace, workload and image.
labels: {}
# More options for p2b-record.
extraArgs: []
spoolLimit: 256M
sendEverySeconds: 60
# node_exporter's --collector.textfile.directory on each node, if Prometheus is to see the counters.
# It must belong to root.
textfileDirectory: ""

compaction:
  schedule: "17 * * * *"
  age: 1h
  deadlineSeconds: 21600
  resources: {}
  nodeSelector:
    kubernetes.io/os: linux
  tolerations: []

# A limit on CPU could pause the recorder while it holds a thread, so there is none.
recorderResources:
  requests: {cpu: 10m, memory: 100Mi}
  limits: {memory: 512Mi}
senderResources:
  requests: {cpu: 10m, memory: 64Mi}
  limits: {memory: 256Mi}
hostNetwork: false
nodeSelector:
  kubernetes.io/os: linux
tolerations:
  - operator: Exists
