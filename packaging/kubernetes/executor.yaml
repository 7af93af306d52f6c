apiVersion: apps/v1
kind: Deployment
metadata:
  name: sluice-executor
spec:
  replicas: 2
  selector:
    matchLabels: { app.kubernetes.io/name: sluice, app.kubernetes.io/component: executor }
  template:
    metadata:
      labels: { app.kubernetes.io/name: sluice, app.kubernetes.io/component: executor }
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
      # How long a drain may take, so make it longer than your longest step. Past it, the work is redone elsewhere.
      terminationGracePeriodSeconds: 3600
      containers:
        - name: executor
          image: sluice
          args: [executor, --data=/var/lib/sluice/executor, "--listen=0.0.0.0:4223", --advertise=$(POD_IP)]
          ports:
            - { name: data, containerPort: 4223 }
          lifecycle:
            preStop:
              exec:
                # The executor finishes its tasks, and serves its map output until no job needs it.
                command: [bash, -c, 'exec sluice drain "$SLUICE_NAME" --reattach 1m']
          readinessProbe:
            httpGet: { path: "/healthz?state=working", port: data }
            timeoutSeconds: 5
          livenessProbe:
            httpGet: { path: /healthz, port: data }
            timeoutSeconds: 5
            failureThreshold: 6
          # The executor reads its limits: it has a slot for each processor, and offers this memory to tasks.
          resources:
            requests: { cpu: 500m, memory: 2Gi, ephemeral-storage: 2Gi }
            limits: { cpu: "2", memory: 2Gi, ephemeral-storage: 50Gi }
          env:
            - { name: SLUICE_CLUSTER, value: "nats://sluice-coordinator:4222" }
            - { name: SLUICE_TOKEN_FILE, value: /etc/sluice/token }
            - name: SLUICE_NAME
              valueFrom: { fieldRef: { fieldPath: metadata.name } }
            - name: POD_IP
              valueFrom: { fieldRef: { fieldPath: status.podIP } }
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
        # Map output, the cache and virtualenvs.
        - name: state
          emptyDir: {}
