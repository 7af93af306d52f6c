apiVersion: v1
kind: Service
metadata:
  name: sluice-coordinator
spec:
  selector: { app.kubernetes.io/name: sluice, app.kubernetes.io/component: coordinator }
  ports:
    - { name: nats, port: 4222, targetPort: nats }
    - { name: http, port: 4280, targetPort: http }
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: sluice-coordinator
spec:
  # NATS is inside the coordinator, so a second replica would be a second cluster.
  replicas: 1
  serviceName: sluice-coordinator
  # Under the default policy, a pod that cannot start is not replaced when you correct its image.
  podManagementPolicy: Parallel
  selector:
    matchLabels: { app.kubernetes.io/name: sluice, app.kubernetes.io/component: coordinator }
  template:
    metadata:
      labels: { app.kubernetes.io/name: sluice, app.kubernetes.io/component: coordinator }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
      # A coordinator that is stopped first finishes any commit that is under way.
      terminationGracePeriodSeconds: 120
      containers:
        - name: coordinator
          image: sluice
          args: [coordinator, --data=/var/lib/sluice/coordinator, "--listen=0.0.0.0:4222", "--http=0.0.0.0:4280"]
          ports:
            - { name: nats, containerPort: 4222 }
            - { name: http, containerPort: 4280 }
          readinessProbe:
            httpGet: { path: "/healthz?state=leading", port: http }
            periodSeconds: 2
            timeoutSeconds: 5
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            requests: { cpu: 250m, memory: 512Mi }
            limits: { cpu: "2", memory: 2Gi }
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
      volumes:
        - name: token
          secret:
            secretName: sluice-token
            items: [{ key: token, path: token }]
        - name: data
          persistentVolumeClaim: { claimName: sluice-data }
        - name: tmp
          emptyDir: { sizeLimit: 1Gi }
  # The journal, the history and the shipped files.
  volumeClaimTemplates:
    - metadata:
        name: state
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests:
            storage: 10Gi
