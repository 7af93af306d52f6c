# A Sluice cluster and a nightly job. docs/guides/kubernetes.md is the guide.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: sluice

images:
  - name: sluice
    # Name the image that you built from packaging/Containerfile.
    newName: registry.example.com/sluice
    newTag: "1"

resources:
  - namespace.yaml
  - secret.yaml
  - data.yaml
  - coordinator.yaml
  - executor.yaml
  - cronjob.yaml

# The CronJob's job file and scripts.
configMapGenerator:
  - name: sluice-nightly
    files:
      - nightly/job.toml
      - nightly/map.py
