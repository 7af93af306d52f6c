# The pod only submits the job and follows it. The executors do the work.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: sluice-nightly
spec:
  schedule: "15 2 * * *"
  timeZone: Etc/UTC
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 2
      # A run that is stuck fails after 23 hours, so that it does not keep the next night's from starting.
      activeDeadlineSeconds: 82800
      podFailurePolicy:
        rules:
          # Exit code 2 is a bad job file or missing input, which a retry does not mend.
          - action: FailJob
            onExitCodes: { operator: In, values: [2] }
          # Exit code 4 means that the job of a pod which died is still running. Try until it has ended.
          - action: Ignore
            onExitCodes: { operator: In, values: [4] }
      template:
        metadata:
          labels: { app.kubernetes.io/name: sluice, app.kubernetes.io/component: job }
        spec:
          restartPolicy: Never
          automountServiceAccountToken: false
          enableServiceLinks: false
          securityContext:
            runAsNonRoot: true
            runAsUser: 10001
            runAsGroup: 10001
            fsGroup: 10001
            fsGroupChangePolicy: OnRootMismatch
            seccompProfile: { type: RuntimeDefault }
          containers:
            - name: job
              image: sluice
              # A retry keeps the tasks that the failed run finished.
              args: [run, /job/job.toml, --resume]
              resources:
                requests: { cpu: 50m, memory: 64Mi }
                limits: { cpu: "1", memory: 512Mi }
              env:
                - { name: SLUICE_CLUSTER, value: "nats://sluice-coordinator:4222" }
                - { name: SLUICE_TOKEN_FILE, value: /etc/sluice/token }
              envFrom:
                - secretRef: { name: sluice-env, optional: true }
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: { drop: [ALL] }
              volumeMounts:
                - { name: token, mountPath: /etc/sluice, readOnly: true }
                - { name: data, mountPath: /data }
                - { name: state, mountPath: /var/lib/sluice }
                - { name: tmp, mountPath: /tmp }
                - { name: job, mountPath: /job, readOnly: true }
          volumes:
            - name: token
              secret:
                secretName: sluice-token
                items: [{ key: token, path: token }]
            - name: data
              persistentVolumeClaim: { claimName: sluice-data }
            - name: tmp
              emptyDir: { sizeLimit: 1Gi }
            - name: state
              emptyDir: { sizeLimit: 1Gi }
            - name: job
              configMap: { name: sluice-nightly }
