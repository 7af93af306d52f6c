# Jobs' input and output, at /data in every pod.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: sluice-data
spec:
  # This needs a shared file system, such as NFS. On a cluster of one node, ReadWriteOnce does as well.
  accessModes: [ReadWriteMany]
  resources:
    requests:
      storage: 100Gi
