# Runs the harness inside the cluster every night. Set the image and the two storage classes, then:
#   kubectl apply -f deploy/role.yaml -f deploy/cronjob.yaml
# On OpenShift use cronjob-openshift.yaml, which scripts/generate.py derives from this file.
apiVersion: v1
kind: Namespace
metadata:
  name: mlconform
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: mlconform
  namespace: mlconform
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: mlconform
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: mlconform}
subjects:
  - {kind: ServiceAccount, name: mlconform, namespace: mlconform}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: mlconform
  namespace: mlconform
data:
  target.yaml: |
    name: this-cluster
    cluster:
      in_cluster: true
      storage_class: <an RWX storage class>
    capabilities: [kueue, trainer]
---
# Reports, and the ledger from which the next run sweeps up after a killed one.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: mlconform
  namespace: mlconform
spec:
  accessModes: [ReadWriteOnce]
  # storageClassName: standard
  resources:
    requests:
      storage: 5Gi
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: mlconform
  namespace: mlconform
spec:
  schedule: "17 2 * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 0
      activeDeadlineSeconds: 10800
      template:
        spec:
          serviceAccountName: mlconform
          restartPolicy: Never
          # Time to tear down after SIGTERM.
          terminationGracePeriodSeconds: 300
          securityContext:
            runAsNonRoot: true
            runAsUser: 10001
            fsGroup: 10001
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: mlconform
              image: mlconform:0.1.0  # built from the Dockerfile, in a registry of yours
              workingDir: /data
              # A sweep that cannot finish says so in the log, and does not cost the night's run.
              command: [sh, -c, 'python3 -m harness sweep --yes; exec python3 -m harness run "$@"', --]
              args: [--profile, cluster, -n, "4"]
              env:
                - {name: MLCONFORM_TARGET, value: /etc/mlconform/target.yaml}
                - {name: MLCONFORM_STATE, value: /data/state}
              resources:
                requests: {cpu: 200m, memory: 512Mi}
                limits: {memory: 2Gi}
              securityContext:
                allowPrivilegeEscalation: false
                capabilities: {drop: [ALL]}
              volumeMounts:
                - {name: target, mountPath: /etc/mlconform}
                - {name: data, mountPath: /data}
          volumes:
            - {name: target, configMap: {name: mlconform}}
            - {name: data, persistentVolumeClaim: {claimName: mlconform}}
